package family

import (
	"testing"
	"time"

	"quorum-sessions/internal/fault"
)

// The recorded samples cover the errors that the mock can cause. These are the others, in the words of each source.
func TestErrorsWithNoSample(t *testing.T) {
	for _, c := range []struct {
		family, code, message string
		want                  fault.Cause
	}{
		{"codex", "", "You hit your spend cap set in your workspace.", fault.Quota},
		{"codex", "", "Your workspace is out of credits.", fault.Billing},
		{"codex", "", "Your access token could not be refreshed.", fault.Auth},
		{"codex", "", "Access blocked by Cloudflare (status 403 Forbidden)", fault.Failed},
		{"codex", "", "The 'x' model is not supported when using Codex with a ChatGPT account.", fault.NoModel},
		{"codex", "", "unexpected status 403 Forbidden", fault.Auth},
		{"codex", "", "stream disconnected, url: https://example.com/429/rate-limit", fault.Failed},
		{"codex", "", "cannot read line 429 of the file", fault.Failed},
		{"claude", "", "You’ve hit your limit · resets 3pm", fault.Quota},
		{"claude", "blocking_limit", "", fault.ContextFull},
		{"claude", "", "OAuth token revoked · Please run /login", fault.Auth},
		{"gemini", "", "You have exhausted your daily quota on this model.", fault.Quota},
		{"gemini", "", "API key not valid. Please pass a valid API key.", fault.Auth},
		{"kimi", "auth.login_required", "", fault.Auth},
		{"kimi", "provider.filtered", "", fault.Blocked},
		{"kimi", "loop.max_steps_exceeded", "", fault.Limit},
		{"qwen", "", "Session token limit exceeded: 9 > 8", fault.Limit},
		{"qwen", "", "Context is too large to send safely", fault.ContextFull},
		{"copilot", "", "Request exceeds the model's prompt budget", fault.ContextFull},
		{"opencode", "ProviderAuthError", "", fault.Auth},
		{"opencode", "MessageAbortedError", "", fault.Incomplete},
		{"copilot", "billing_not_configured", "status 402", fault.Billing},
		{"copilot", "user_weekly_rate_limited", "status 429", fault.Quota},
	} {
		if got := Named(c.family).errors.failure(signal{codes: words(c.code), message: c.message}); got.Cause != c.want {
			t.Errorf("%s: %s %q is %s, want %s", c.family, c.code, c.message, got.Cause, c.want)
		}
	}
}

func TestResetTime(t *testing.T) {
	now := time.Date(2026, 12, 30, 20, 0, 0, 0, time.FixedZone("", 3600))
	for message, want := range map[string]string{
		"or try again at 9:13 PM.":                       "2026-12-30T20:13:00Z",
		"try again at 9:13 AM.":                          "2026-12-31T08:13:00Z",
		"try again at 7:59 PM.":                          "2026-12-30T18:59:00Z",
		"try again at Jan 2nd, 2027 9:13 PM.":            "2027-01-02T20:13:00Z",
		"resets Jan 2, 3pm (UTC)":                        "2027-01-02T15:00:00Z",
		"Please try again in 11.054s.":                   "2026-12-30T19:00:11Z",
		"Your quota will reset after 2h3m4s.":            "2026-12-30T21:03:04Z",
		"regain access on 2099-01-01 at 00:00 UTC.":      "2099-01-01T00:00:00Z",
		"The quota will reset at 01-05 08:00:00 +08:00.": "2027-01-05T00:00:00Z",
		"resets 3pm (Nowhere/Land)":                      "0001-01-01T00:00:00Z",
		"try again later":                                "0001-01-01T00:00:00Z",
	} {
		if got := resetTime(message, now).UTC().Format(time.RFC3339); got != want {
			t.Errorf("%q ends at %s, want %s", message, got, want)
		}
	}
}
