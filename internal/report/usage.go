package report

import (
	"cmp"
	"math"

	"github.com/tidwall/gjson"
)

// MaxCount is the largest count that every JSON reader holds exactly.
const MaxCount = 1<<53 - 1

// Usage is what turns have cost. Nil is unknown.
type Usage struct {
	Input  *int64   `json:"input_tokens"` // includes the cached ones
	Cached *int64   `json:"cached_input_tokens"`
	Output *int64   `json:"output_tokens"`
	Cost   *float64 `json:"cost_usd"`

	IsCostPartial bool `json:"-"` // Cost leaves out a turn.
}

// Add sums two usages. A figure that only one of them has is kept.
func (u Usage) Add(other Usage) Usage {
	return Usage{Sum(u.Input, other.Input), Sum(u.Cached, other.Cached), Sum(u.Output, other.Output), rounded(Sum(u.Cost, other.Cost)), u.IsCostPartial || other.IsCostPartial}
}

// Or returns u, with the figures that it lacks taken from other.
func (u Usage) Or(other Usage) Usage {
	return Usage{cmp.Or(u.Input, other.Input), cmp.Or(u.Cached, other.Cached), cmp.Or(u.Output, other.Output), rounded(cmp.Or(u.Cost, other.Cost)), u.IsCostPartial}
}

// Since returns how much a running total has grown. A figure that is missing or has fallen is unknown.
func (u Usage) Since(before Usage) Usage {
	return Usage{growth(before.Input, u.Input), growth(before.Cached, u.Cached), growth(before.Output, u.Output), rounded(growth(before.Cost, u.Cost)), u.IsCostPartial}
}

// Sum adds two figures, either of which may be unknown.
func Sum[N int64 | float64](a, b *N) *N {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(min(*a+*b, MaxCount))
}

func growth[N int64 | float64](before, after *N) *N {
	if before == nil || after == nil || *after < *before {
		return nil
	}
	return new(*after - *before)
}

// rounded drops the noise of binary fractions from a cost.
func rounded(cost *float64) *float64 {
	if cost == nil {
		return nil
	}
	return new(math.Round(*cost*1e9) / 1e9)
}

// Amount returns a JSON number of a sensible size, or nil for anything else.
func Amount(value gjson.Result) *float64 {
	if value.Type != gjson.Number || value.Num < 0 || value.Num > MaxCount {
		return nil
	}
	return new(value.Num)
}

// Count is Amount for whole numbers.
func Count(value gjson.Result) *int64 {
	if Amount(value) == nil || value.Num != math.Trunc(value.Num) {
		return nil
	}
	return new(int64(value.Num))
}

// HasTokens reports whether any count of tokens is known.
func (u Usage) HasTokens() bool { return u.Input != nil || u.Output != nil }

// SumTokens returns the input plus the output tokens.
func (u Usage) SumTokens() int64 { return OrZero(u.Input) + OrZero(u.Output) }

// IsNegative reports whether a figure is below zero, which only a damaged file can cause.
func (u Usage) IsNegative() bool {
	return OrZero(u.Input) < 0 || OrZero(u.Output) < 0 || OrZero(u.Cost) < 0
}

// Max returns the larger of each figure.
func (u Usage) Max(other Usage) Usage {
	return Usage{maxKnown(u.Input, other.Input), maxKnown(u.Cached, other.Cached), maxKnown(u.Output, other.Output), maxKnown(u.Cost, other.Cost), u.IsCostPartial}
}

func maxKnown[N int64 | float64](a, b *N) *N {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}
