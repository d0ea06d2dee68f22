// Package digest hashes lists of texts. Stored names and keys depend on the result, so it must never change.
package digest

import (
	"crypto/sha256"
	"fmt"
	"io"
)

// Sum returns 32 hexadecimal digits that identify texts.
func Sum(texts ...string) string {
	hash := sha256.New()
	for _, text := range texts {
		fmt.Fprintf(hash, "%d\n", len(text))
		_, _ = io.WriteString(hash, text)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}
