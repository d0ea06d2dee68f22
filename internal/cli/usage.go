package cli

import (
	"fmt"

	"quorum-sessions/internal/report"
)

// Spent describes a usage as the end of a sentence: ", 100 tokens in, 10 out, $0.0012". It is "" if nothing is known.
func Spent(u report.Usage) (text string) {
	if u.Input != nil || u.Output != nil {
		text = fmt.Sprintf(", %d tokens in, %d out", report.OrZero(u.Input), report.OrZero(u.Output))
	}
	if report.OrZero(u.Cost) > 0 {
		text += ", " + FormatCost(u)
	}
	return text
}

// FormatCost returns a usage's cost for people, or "" if it has none.
func FormatCost(u report.Usage) string {
	switch {
	case u.Cost == nil:
		return ""
	case u.IsCostPartial:
		return "at least " + Dollars(*u.Cost)
	}
	return Dollars(*u.Cost)
}

// Dollars formats a cost, with more digits where cents would hide it.
func Dollars(cost float64) string {
	if 0 < cost && cost < 0.1 {
		return fmt.Sprintf("$%.4f", cost)
	}
	return fmt.Sprintf("$%.2f", cost)
}

// Count puts a number before a noun, and an "s" after it unless the number is 1.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
