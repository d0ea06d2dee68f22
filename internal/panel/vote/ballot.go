package vote

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"quorum-sessions/internal/panel"
)

// The words that have a meaning of their own in a vote.
const (
	Yes     = "yes"
	No      = "no"
	Abstain = "abstain"
	Missing = "missing"
)

// Choices are what a seat can vote for, apart from Abstain. Nil stands for Yes and No.
type Choices []string

// ParseChoices reads a list with commas between the choices.
func ParseChoices(list string) (Choices, error) {
	var choices Choices
	for choice := range strings.SplitSeq(list, ",") {
		choice = strings.TrimSpace(choice)
		switch bare := strings.ToLower(panel.Bare(choice)); {
		case bare == "":
			return nil, fmt.Errorf("the choice %q has no letter or digit", choice)
		case strings.ContainsFunc(choice, unicode.IsControl) || !utf8.ValidString(choice):
			return nil, fmt.Errorf("the choice %q is not one line of text", choice)
		case bare == Abstain || bare == Missing:
			return nil, fmt.Errorf("%q cannot be a choice, since it is counted in every vote", choice)
		case bare == No:
			return nil, fmt.Errorf("%q cannot be a choice, since any choice that wins exits 0", choice)
		case slices.ContainsFunc(choices, func(other string) bool { return spelling(other) == spelling(choice) }):
			return nil, fmt.Errorf("the choice %q is there twice", choice)
		}
		choices = append(choices, choice)
	}
	if len(choices) < 2 {
		return nil, errors.New("a vote needs at least two choices")
	}
	return choices, nil
}

// Offered returns all that a ballot can say.
func (c Choices) Offered() []string {
	if c == nil {
		return []string{Yes, No, Abstain}
	}
	return append(slices.Clone(c), Abstain)
}

// spelling ignores letter case, and the backslash that Markdown may have put before a mark.
func spelling(text string) string { return strings.ToLower(strings.ReplaceAll(text, `\`, "")) }

// spelledBy returns the choice that text is, apart from the marks around it, or "". Of C and C++ the longer wins.
func (c Choices) spelledBy(text string) (choice string) {
	for _, offered := range c.Offered() {
		before, after, found := strings.Cut(spelling(text), spelling(offered))
		// A question mark or a strike-through takes a vote back, and C# is not C.
		isPlain := panel.Bare(before+after) == "" && !strings.Contains(after, "?") && !strings.Contains(before+after, "~~") && strings.IndexAny(after, "+#") != 0
		if found && isPlain && len(offered) > len(choice) {
			choice = offered
		}
	}
	return choice
}

// A Ballot is one seat's vote in one round. The zero Ballot is that of a missing seat.
type Ballot struct {
	Choice  string
	Reasons string // the answer, without the lines that vote
}

// ReadBallot finds the vote in an answer. Only a line that is the tag and one choice can vote,
// and any other line with the tag in it casts doubt on that.
func ReadBallot(answer, tag string, choices Choices) (Ballot, error) {
	var choice string
	var reasons strings.Builder
	hasDoubt, pattern := false, panel.TagPattern(tag)
	for line := range strings.Lines(panel.WithoutThought(answer)) {
		at := pattern.FindStringIndex(line)
		if at == nil {
			reasons.WriteString(line)
			continue
		}
		switch voted := choices.spelledBy(line[at[1]:]); {
		case voted == "" || !panel.OpensLine(line[:at[0]], line[at[1]:]):
			hasDoubt = true
		case choice != "" && voted != choice:
			return Ballot{}, fmt.Errorf("the answer votes both %q and %q", choice, voted)
		default:
			choice = voted
		}
	}
	switch {
	case choice == "":
		return Ballot{}, errors.New("the answer has no line that is just the tag and one choice")
	case hasDoubt:
		return Ballot{}, fmt.Errorf("the answer votes %q, and has the tag on another line that says something else", choice)
	}
	return Ballot{choice, strings.TrimSpace(reasons.String())}, nil
}
