package family

import (
	"regexp"
	"strings"
	"sync"
	"time"
)

// The patterns are compiled when they are needed, which keeps them out of every start-up.
var (
	resetDelay = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+ ?(?:ms|hours?|minutes?|seconds?|[hms]) ?)+)`)
	})
	resetDate = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:try again at|regain access on|resets?(?: at| on)?) ` +
			`(\d{4}-\d\d-\d\d|\d\d-\d\d|[a-z]{3} \d\d?)?(?:st|nd|rd|th)?(?:, (\d{4}))?(?:,? at |,? |T)?` +
			`(\d\d?(?::\d\d){0,2}) ?([ap]m)?(?: ?\(([\w/+-]+)\)| ?(UTC\b|Z\b|[+-]\d\d:?\d\d))?`)
	})
)

// resetTime returns the time at which a message says that a limit ends, or the zero time.
func resetTime(message string, now time.Time) time.Time {
	if match := resetDelay().FindStringSubmatch(message); match != nil {
		units := strings.NewReplacer("hours", "h", "hour", "h", "minutes", "m", "minute", "m", "seconds", "s", "second", "s", " ", "")
		if delay, err := time.ParseDuration(units.Replace(strings.ToLower(match[1]))); err == nil {
			return now.Add(delay)
		}
	}
	match := resetDate().FindStringSubmatch(message)
	if match == nil {
		return time.Time{}
	}
	date, year, clock, halfDay := match[1], match[2], match[3], strings.ToUpper(match[4])
	zone, knownZone := zoneOf(match[5]+match[6], now.Location())
	hour, knownHour := parseAny(clock+halfDay, "3:04PM", "3PM", "15:04", "15:04:05")
	day, knownDay := parseAny(strings.TrimSpace(date+" "+year), "2006-01-02", "01-02", "Jan 2 2006", "Jan 2")
	if !knownZone || !knownHour || !knownDay && date != "" {
		return time.Time{}
	}
	on := func(day time.Time) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day(), hour.Hour(), hour.Minute(), hour.Second(), 0, zone)
	}
	// What the message leaves out is the next one to come. Agents round down, so a time can be just past.
	justPast, today := now.Add(-time.Hour), now.In(zone)
	switch {
	case date == "" && on(today).Before(justPast):
		day = today.AddDate(0, 0, 1)
	case date == "":
		day = today
	case day.Year() == 0:
		day = day.AddDate(today.Year(), 0, 0)
		if on(day).Before(justPast) {
			day = day.AddDate(1, 0, 0)
		}
	}
	return on(day)
}

func zoneOf(name string, local *time.Location) (_ *time.Location, known bool) {
	if name == "" {
		return local, true
	}
	if offset, isOffset := parseAny(name, "Z07:00", "Z0700"); isOffset {
		_, seconds := offset.Zone()
		return time.FixedZone(name, seconds), true
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil
}

func parseAny(text string, layouts ...string) (_ time.Time, parsed bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
