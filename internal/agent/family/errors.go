package family

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"quorum-sessions/internal/fault"
)

// A signal is all that an agent said about one failure.
type signal struct {
	codes   []string // the values of its structured fields
	status  int64    // the HTTP status, or 0
	exit    int      // the agent's exit status, or 0
	message string
}

// A rule gives the cause of each failure that fits all of its other fields.
// Each is shown by a recorded sample, unless a comment says where it came from.
type rule struct {
	code   string
	status int64 // 500 stands for every 5xx
	exit   int
	text   string // a part of the message in lower case, where "…" stands for any gap
	cause  fault.Cause
	hint   string
}

type rules []rule

func (r rule) fits(s signal, message string) bool {
	for part := range strings.SplitSeq(r.text, "…") {
		var found bool
		_, message, found = strings.Cut(message, part)
		if !found {
			return false
		}
	}
	return (r.code == "" || slices.Contains(s.codes, r.code)) && (r.status == 0 || r.status == min(s.status, 500)) &&
		(r.exit == 0 || r.exit == s.exit)
}

// classify makes an error of a signal, by the first rule that fits.
func classify(s signal, tables ...rules) *fault.Error {
	err := fault.Errorf(fault.Failed, "%s", cmp.Or(strings.TrimSpace(s.message), "the agent reported a failure, and no reason"))
	// A URL's path is full of words and numbers that mean nothing here.
	message := strings.ReplaceAll(strings.ToLower(fault.RedactURLs(s.message)), "’", "'")
	all := slices.Concat(tables...)
	if i := slices.IndexFunc(all, func(r rule) bool { return r.fits(s, message) }); i >= 0 {
		err.Cause, err.Hint = all[i].cause, all[i].hint
	}
	if err.OfKind(fault.RateLimit) {
		err.RetryAt = resetTime(s.message, time.Now())
	}
	return err
}

// failure classifies an error of the model's API: by the family's own rules,
// then by the server's words that the agent passed on, and then by the HTTP status.
func (own rules) failure(s signal) *fault.Error {
	s.status = cmp.Or(s.status, statusIn(s.message))
	if s.status == 0 {
		return classify(s, own, serverErrors, unnumberedErrors)
	}
	return classify(s, own, serverErrors, httpErrors)
}

// serverErrors has the words of OpenAI's and Anthropic's servers. Most agents can be pointed at either.
var serverErrors = rules{
	{code: "context_length_exceeded", cause: fault.ContextFull},
	{code: "insufficient_quota", cause: fault.Quota},
	{text: "maximum context length", cause: fault.ContextFull},
	{text: "prompt is too long", cause: fault.ContextFull},
	{text: "exceeds the context window", cause: fault.ContextFull}, // the Responses API's wording
	{text: "must be followed by tool messages", cause: fault.Poisoned},
	{text: "no tool output found for function call", cause: fault.Poisoned},
	{text: "invalid_encrypted_content", cause: fault.Poisoned},
	{text: "invalid `signature` in `thinking` block", cause: fault.Poisoned},
	{text: "`tool_use` ids were found without `tool_result`", cause: fault.Poisoned},
	{text: "exceeded your current quota", cause: fault.Quota},
	{text: "reached your …usage limit", cause: fault.Quota},
	{status: 403, text: "usage limit", cause: fault.Quota},
	{status: 429, text: "usage limit", cause: fault.Quota},
	{text: "credit balance is too low", cause: fault.Billing},
	{text: "invalid prompt", cause: fault.Blocked},
}

var httpErrors = rules{
	{status: 401, cause: fault.Auth},
	{status: 402, cause: fault.Billing},
	{status: 403, cause: fault.Auth},
	{status: 404, text: "model", cause: fault.NoModel},
	{status: 413, cause: fault.ContextFull},
	{status: 429, cause: fault.Rate},
	{status: 500, cause: fault.Overloaded},
}

// unnumberedErrors stands in for httpErrors where an agent gives the status's name but not its number.
var unnumberedErrors = rules{
	{text: "too many requests", cause: fault.Rate},
	{text: "rate limit", cause: fault.Rate},
	{text: "usage limit", cause: fault.Quota},
	{text: "unauthorized", cause: fault.Auth},
	{text: "not logged in", cause: fault.Auth},
	{text: "invalid api key", cause: fault.Auth},
}

var statusPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|status(?: code)?:? |error:? |http |\()([45]\d\d)(?:$|[^\w.]|\.\D)`)
})

// statusIn finds an HTTP status in prose, where it is labelled as one or comes first.
func statusIn(message string) (status int64) {
	if match := statusPattern().FindStringSubmatch(fault.RedactURLs(message)); match != nil {
		status, _ = strconv.ParseInt(match[1], 10, 64)
	}
	return status
}

// complaint returns a failure with the given cause if line starts with prefix and has phrase in it.
func complaint(cause fault.Cause, line, prefix, phrase string) *fault.Error {
	if strings.HasPrefix(line, prefix) && strings.Contains(line, phrase) {
		return fault.Errorf(cause, "%s", line)
	}
	return nil
}

func interrupted() *fault.Error { return fault.Errorf(fault.Incomplete, "the agent was interrupted") }

// NeverAsked is the failure of a turn that the agent calls a success, although it never asked its model.
func NeverAsked() *fault.Error {
	return fault.Errorf(fault.Blocked, "the agent ended the turn without asking its model").WithHint("a hook may have blocked the prompt")
}
