package fault

import "strings"

// RedactURLs cuts each URL in text down to its scheme and host.
// Providers put keys in the path, the query and the user name.
func RedactURLs(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		url := strings.TrimRight(upToAny(after, " \t\r\n\"<>`"), ".,;:)'")
		host := upToAny(url, `/?#\`)
		out.WriteString("://" + host[strings.LastIndexByte(host, '@')+1:])
		text = after[len(url):]
	}
}

func upToAny(s, stops string) string {
	if i := strings.IndexAny(s, stops); i >= 0 {
		return s[:i]
	}
	return s
}
