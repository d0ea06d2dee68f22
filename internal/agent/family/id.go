package family

import "strings"

const (
	digits       = "0123456789"
	alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" + digits
	maxThreadID  = 128
)

// ValidID reports whether id is safe in the argv of the family with that name. It
// must be no flag, and no selector that would pick somebody else's thread. gemini
// takes "latest" and "1" for selectors, but an agent in a family file may number its threads.
func ValidID(familyName, id string) bool {
	isNumber := strings.Trim(id, digits) == ""
	return id != "" && len(id) <= maxThreadID && !strings.EqualFold(id, "latest") && (!isNumber || Named(familyName) == nil) &&
		strings.Contains(alphanumeric, id[:1]) && strings.Trim(id, alphanumeric+"._:-") == ""
}

// CouldMake reports whether id has the shape of the agent's own ids, which nobody can guess.
// Several agents take anything else for the name of a thread, or for the start of an id.
func (f *Family) CouldMake(id string) bool {
	rest, found := strings.CutPrefix(id, f.idPrefix)
	if f.idPrefix == "ses_" {
		return found && len(rest) == 26 && strings.Trim(rest, alphanumeric) == ""
	}
	return found && isUUID(rest)
}

func isUUID(text string) bool {
	shape := strings.Map(func(r rune) rune {
		if strings.ContainsRune(digits+"abcdefABCDEF", r) {
			return '0'
		}
		return r
	}, text)
	return shape == "00000000-0000-0000-0000-000000000000"
}
