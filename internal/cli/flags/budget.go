package flags

import (
	"os"
	"strconv"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/usage"
)

// Budget returns the flags that ReadBudget reads.
func Budget() []cli.Flag {
	return []cli.Flag{{Name: "budget-usd", Value: "N"}, {Name: "budget-tokens", Value: "N"}, {Name: "budget-turns", Value: "N"}}
}

// GetBudgetVariable returns the environment variable that stands in for a flag of Budget.
func GetBudgetVariable(flag cli.Flag) string {
	return "QUORUM_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func hasBudget(call *cli.Call) bool {
	budget, _ := ReadBudget(call)
	return budget.IsSet()
}

// ReadBudget returns the limits of the flags, or else of their variables.
func ReadBudget(call *cli.Call) (budget usage.Budget, err error) {
	for _, flag := range Budget() {
		source, text := "--"+flag.Name, call.String(flag.Name)
		if text == "" {
			source, text = GetBudgetVariable(flag), os.Getenv(GetBudgetVariable(flag))
		}
		if text == "" {
			continue
		}
		count, countErr := strconv.ParseInt(text, 10, 64)
		dollars, dollarsErr := strconv.ParseFloat(text, 64)
		switch isUSD := flag.Name == "budget-usd"; {
		case isUSD && (dollarsErr != nil || strings.Trim(text, "0123456789.") != ""):
			return budget, fault.Usagef("%s takes a number of dollars, such as 20 or 0.5, not %q", source, text)
		case isUSD:
			budget.USD = &dollars
		case countErr != nil || count < 0:
			return budget, fault.Usagef("%s takes a whole number from 0 up, not %q", source, text)
		case flag.Name == "budget-tokens":
			budget.Tokens = &count
		default:
			budget.Turns = &count
		}
	}
	return budget, nil
}
