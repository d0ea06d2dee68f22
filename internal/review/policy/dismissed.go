package policy

import (
	"cmp"
	"strconv"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/textfile"
)

// ParseDismissals returns the [[dismissed]] tables of a file that has no other keys.
func ParseDismissals(source textfile.TOML) ([]finding.Dismissal, error) {
	var file struct {
		Dismissed []finding.Dismissal `toml:"dismissed"`
	}
	if err := cmp.Or(source.Decode(&file), checkDismissals(source, file.Dismissed)); err != nil {
		return nil, fault.Usagef("%v", err).WithHint("see 'man qreview-policy'")
	}
	return file.Dismissed, nil
}

func checkDismissals(source textfile.TOML, dismissals []finding.Dismissal) error {
	for i, d := range dismissals {
		if d.File == "" || strings.TrimSpace(d.Message) == "" {
			return source.Errorf([]string{"dismissed", strconv.Itoa(i)}, "it needs a file and a message")
		}
	}
	return nil
}
