package family

import (
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
)

// Text is any other command. It has no thread, and all its output is the answer.
var Text = &Family{Name: "text", ReadsStdin: true, Stateless: true}

func textCommand(words []string) Command {
	hasPlaceholder := func(word string) bool { return strings.Contains(word, Placeholder) }
	return Command{Family: Text, program: words, HasPlaceholder: slices.ContainsFunc(words, hasPlaceholder)}
}

// fill never looks at what it has put in, so a prompt can itself say {prompt}.
func fill(words []string, placeholder, value string) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		filled[i] = strings.ReplaceAll(word, placeholder, value)
	}
	return filled
}

// textErrors is for a command that we know nothing about, such as a script around an agent.
// It has the usual words of HTTP clients, and applies only to a line that calls itself an error.
var textErrors = rules{
	{text: "disk quota", cause: fault.Failed},
	{text: "quota", cause: fault.Quota},
	{text: "resource exhausted", cause: fault.Rate},
	{text: "resource_exhausted", cause: fault.Rate},
	{text: "rate_limit", cause: fault.Rate},
	{text: "rate-limit", cause: fault.Rate},
	{text: "unauthenticated", cause: fault.Auth},
	{text: "authentication", cause: fault.Auth},
	{text: "auth error", cause: fault.Auth},
	{text: "auth_error", cause: fault.Auth},
	{text: "api key not valid", cause: fault.Auth},
	{status: 401, cause: fault.Auth},
	{status: 403, cause: fault.Auth},
	{status: 429, cause: fault.Rate},
}
