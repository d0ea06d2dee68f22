package usage

import (
	"fmt"
	"strconv"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/shell"
)

// maxUnmetered is how many attempts of a slot in a row may end without figures under a dollar or token budget.
const maxUnmetered = 3

// A Budget limits an invocation. Nil is no limit.
type Budget struct {
	USD           *float64
	Tokens, Turns *int64

	meters Meters
}

// IsSet reports whether there is any limit.
func (b Budget) IsSet() bool { return b.USD != nil || b.Tokens != nil || b.Turns != nil }

// Meters says which figures an agent's turns have.
type Meters struct{ Tokens, Cost bool }

// GetMeters returns the figures of a family, in a slot whose price may be nil.
func GetMeters(f *family.Family, price *config.Price) Meters {
	return Meters{f.ReportsTokens, f.ReportsCost || f.ReportsTokens && price != nil}
}

// For returns the budget of an agent with these meters, or a usage error if no limit of b would ever stop that agent.
func (b Budget) For(slot string, f *family.Family, price *config.Price) (Budget, error) {
	b.meters = GetMeters(f, price)
	switch {
	case !b.IsSet(), b.Turns != nil, b.Tokens != nil && b.meters.Tokens, b.USD != nil && b.meters.Cost:
		return b, nil
	case b.meters.Tokens:
		return b, fault.Usagef("a budget in dollars cannot be enforced for %s, because %s reports no cost", slot, f.Name).
			WithHint("set price under [slots.%q] in the settings, or add --budget-tokens or --budget-turns", slot)
	}
	return b, fault.Usagef("the budget cannot be enforced for %s, because %s reports neither tokens nor a cost", slot, f.Name).WithHint("add --budget-turns")
}

// check returns nil if another attempt of slot may start.
func (b Budget) check(t totals, invocation, slot string) *fault.Error {
	tokens, cost, streak := t.Usage.SumTokens(), report.OrZero(t.Usage.Cost), t.Streaks[slot]
	var reason string
	switch {
	case b.Turns != nil && t.Turns >= *b.Turns:
		reason = fmt.Sprintf("%d of %d turns are used", t.Turns, *b.Turns)
	case b.Tokens != nil && tokens >= *b.Tokens:
		reason = fmt.Sprintf("%d of %d tokens are used", tokens, *b.Tokens)
	case b.USD != nil && cost >= *b.USD:
		reason = fmt.Sprintf("$%.4g of $%g are used", cost, *b.USD)
	case b.Tokens != nil && b.meters.Tokens && streak.NoTokens >= maxUnmetered:
		reason = fmt.Sprintf("the last %d attempts of %s reported no tokens", streak.NoTokens, slot)
	case b.USD != nil && b.meters.Cost && streak.NoCost >= maxUnmetered:
		reason = fmt.Sprintf("the last %d attempts of %s reported no cost", streak.NoCost, slot)
	default:
		return nil
	}
	return fault.Errorf(fault.Budget, "the budget of the invocation %s is exhausted: %s", invocation, reason).
		WithHint("raise the budget, or start it again with %s", shell.Join([]string{"qsession", "usage", "--reset", "-i", invocation}))
}

// ApplyPrice gives a cost to a usage that has only tokens. price may be nil.
func ApplyPrice(u report.Usage, price *config.Price) report.Usage {
	if price == nil || !u.HasTokens() || report.OrZero(u.Cost) > 0 {
		return u
	}
	cached := float64(report.OrZero(u.Cached))
	uncached := max(float64(report.OrZero(u.Input))-cached, 0)
	u.Cost = nil
	return u.Or(report.Usage{Cost: new((uncached*price.Input + cached*price.CachedInput + float64(report.OrZero(u.Output))*price.Output) / 1e6)})
}

// FormatFlags returns the budget as the arguments of "qsession run".
func (b Budget) FormatFlags() (args []string) {
	if b.USD != nil {
		args = append(args, "--budget-usd="+strconv.FormatFloat(*b.USD, 'f', -1, 64))
	}
	if b.Tokens != nil {
		args = append(args, fmt.Sprint("--budget-tokens=", *b.Tokens))
	}
	if b.Turns != nil {
		args = append(args, fmt.Sprint("--budget-turns=", *b.Turns))
	}
	return args
}
