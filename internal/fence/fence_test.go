package fence_test

import (
	"strings"
	"testing"

	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/testkit"
)

func TestNoTextCanCloseItsFence(t *testing.T) {
	earlier := fence.Around("DATA", "a\x00\xff")
	testkit.Has(t, earlier, ">>>\na\uFFFD\uFFFD\n<<<END DATA ")
	outer := fence.Around("DATA", earlier)
	end := outer[strings.LastIndex(outer, "<<<END"):]
	testkit.Equal(t, "the marks that end the fence", strings.Count(outer, end), 1)
}
