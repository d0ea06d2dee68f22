package config

import (
	"fmt"
	"math"
	"strings"
	"time"

	"quorum-sessions/internal/fault"
)

// ParseDuration reads one of Go's durations, which may start with days: 90s, 7d, 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0"
	}
	daysAsHours, daysErr := time.ParseDuration(days + "h")
	duration, err := time.ParseDuration(rest)
	switch {
	case daysErr != nil, err != nil, strings.Trim(days, "0123456789.") != "", duration < 0:
		return 0, fmt.Errorf("%q is not a duration", text)
	case daysAsHours > (math.MaxInt64-duration)/24:
		return 0, fmt.Errorf("%q is too long a duration", text)
	}
	return daysAsHours*24 + duration, nil
}

// DurationSetting is ParseDuration for the value of a flag or variable, which its error names.
func DurationSetting(name, text string) (time.Duration, error) {
	duration, err := ParseDuration(text)
	if err != nil {
		return 0, fault.Usagef("%s: %v", name, err).WithHint("write a number and a unit, such as 90s, 24h or 7d")
	}
	return duration, nil
}
