package rounds

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"quorum-sessions/internal/review/finding"

	"github.com/tidwall/gjson"
)

// maxFindings bounds one report, since every seat has to check all of them.
const maxFindings = 1000

// A seatReport is what one seat found in round 1. Its names and lines are as the seat gave them.
type seatReport struct {
	reviewed []string
	findings []finding.Finding
}

var leadingNumber = regexp.MustCompile(`^\D{0,5}(\d{1,9})`)

// parseReport reads a seat's answer in round 1.
func parseReport(answer, tag string) (r seatReport, err error) {
	object, tagged, err := extractTaggedObject(answer, tag)
	if err != nil {
		return r, err
	}
	list := object.Get("findings")
	switch {
	case !list.IsArray():
		return r, errors.New(`"findings" is not a list`)
	case list.Get("#").Int() > maxFindings:
		return r, fmt.Errorf("there are more than %d findings", maxFindings)
	}
	for _, name := range object.Get("reviewed").Array() {
		r.reviewed = append(r.reviewed, name.Str)
	}
	var reported finding.Severity
	for i, item := range list.Array() {
		f, err := parseFinding(item)
		if err != nil {
			return r, fmt.Errorf("in finding %d, %w", i+1, err)
		}
		r.findings, reported = append(r.findings, f), max(reported, f.Severity)
	}
	if named := findHighestSeverity(severityKey, tagged); named > reported {
		return r, fmt.Errorf(`the answer has a finding of %v severity that is not in the "findings" of its last report`, named)
	}
	return r, nil
}

func parseFinding(item gjson.Result) (f finding.Finding, err error) {
	f = finding.Finding{File: item.Get("file").String(), Quote: item.Get("quote").String(), Message: item.Get("message").String(), IsNew: true, Verdicts: []finding.Verdict{}}
	var missing []string
	for _, key := range []string{"file", "message"} {
		if strings.TrimSpace(item.Get(key).String()) == "" {
			missing = append(missing, strconv.Quote(key))
		}
	}
	if missing != nil {
		return f, fmt.Errorf("there is no %s", strings.Join(missing, " and no "))
	}
	if match := leadingNumber.FindStringSubmatch(item.Get("line").String()); match != nil {
		f.Line, _ = strconv.Atoi(match[1])
	}
	if f.Severity, err = parseSeverity(item); err != nil {
		return f, err
	}
	f.ReportedSeverity = f.Severity
	return f, checkKeys(item)
}

func parseSeverity(item gjson.Result) (finding.Severity, error) {
	name := item.Get("severity").String()
	if severity := finding.ParseSeverity(name); finding.Low <= severity && severity <= finding.Critical {
		return severity, nil
	}
	return 0, fmt.Errorf("the severity %.40q is not low, medium, high or critical", name)
}

// In round 2 a finding is called F1 and so on, and a dismissal D1.
func formatID(letter string, index int) string { return letter + strconv.Itoa(index+1) }

// parseID is the reverse of formatID, and returns -1 for an id that is none of that many.
func parseID(letter string, id gjson.Result, count int) int {
	digits, hasLetter := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(id.String())), letter)
	number, err := strconv.Atoi(digits)
	if err != nil || number < 1 || number > count || !hasLetter && letter != "F" {
		return -1
	}
	return number - 1
}

// parseVerdicts reads a seat's answer in round 2. It returns one verdict for each of the findings, in their order.
// The keys are those of the dismissals that the seat was shown.
func parseVerdicts(answer, tag string, findings int, keys []string) ([]finding.Verdict, error) {
	object, _, err := extractTaggedObject(answer, tag)
	if err != nil {
		return nil, err
	} else if !object.Get("verdicts").IsArray() {
		return nil, errors.New(`"verdicts" is not a list`)
	}
	verdicts := make([]finding.Verdict, findings)
	for _, item := range object.Get("verdicts").Array() {
		i := parseID("F", item.Get("id"), findings)
		if i < 0 {
			continue
		}
		v, err := parseVerdict(item, findings, keys)
		if earlier := verdicts[i]; err == nil && earlier.Verdict != "" && (earlier.Verdict != v.Verdict || earlier.Severity != v.Severity) {
			err = errors.New("there are two verdicts that differ")
		}
		if err != nil {
			return nil, fmt.Errorf("for %s, %w", formatID("F", i), err)
		}
		verdicts[i] = v
	}
	for i, v := range verdicts {
		if v.Verdict == "" {
			return nil, fmt.Errorf("there is no verdict for %s", formatID("F", i))
		}
	}
	return verdicts, nil
}

func parseVerdict(item gjson.Result, findings int, keys []string) (v finding.Verdict, err error) {
	v = finding.Verdict{Verdict: strings.ToLower(strings.TrimSpace(item.Get("verdict").String())), Reason: item.Get("reason").String()}
	if v.Verdict != finding.Real && v.Verdict != finding.Wrong && v.Verdict != finding.Unsure {
		return v, fmt.Errorf("the verdict %.40q is not real, wrong or unsure", v.Verdict)
	}
	// A severity counts only with "real", and can be left out there.
	if v.Severity, err = parseSeverity(item); err != nil && v.Verdict == finding.Real && item.Get("severity").String() != "" {
		return v, err
	}
	for _, id := range item.Get("same_as").Array() {
		if other := parseID("F", id, findings); other >= 0 {
			v.SameAs = append(v.SameAs, other)
		} else if dismissal := parseID("D", id, len(keys)); dismissal >= 0 {
			v.Dismissals = append(v.Dismissals, keys[dismissal])
		}
	}
	return v, checkKeys(item)
}
