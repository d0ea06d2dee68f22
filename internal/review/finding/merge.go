package finding

import (
	"cmp"
	"slices"
	"strings"

	"quorum-sessions/internal/review/diff"
)

// disjointSets is a union-find structure over indexes.
type disjointSets []int

func newDisjointSets(size int) disjointSets {
	parents := make(disjointSets, size)
	for i := range parents {
		parents[i] = i
	}
	return parents
}

func (parents disjointSets) findRoot(i int) int {
	for parents[i] != i {
		i, parents[i] = parents[i], parents[parents[i]]
	}
	return i
}

func (parents disjointSets) join(a, b int) { parents[parents.findRoot(a)] = parents.findRoot(b) }

// groupSameDefects groups the findings that most seats call the same, and that have one status.
// Each seat saw them in another order, so one may link F2 to F1 where another links both to F3.
func groupSameDefects(findings []Finding) disjointSets {
	opinions := map[string]disjointSets{}
	linked := newDisjointSets(len(findings)) // by any seat
	for i, f := range findings {
		for _, v := range f.Verdicts {
			for _, other := range v.SameAs {
				if opinions[v.Slot] == nil {
					opinions[v.Slot] = newDisjointSets(len(findings))
				}
				opinions[v.Slot].join(i, other)
				linked.join(i, other)
			}
		}
	}
	agreed, visited := newDisjointSets(len(findings)), map[int][]int{}
	for a, f := range findings {
		for _, b := range visited[linked.findRoot(a)] {
			seatCount := 0
			for _, opinion := range opinions {
				if opinion.findRoot(a) == opinion.findRoot(b) {
					seatCount++
				}
			}
			if f.isMajority(seatCount) && f.TallyVerdicts().Status == findings[b].TallyVerdicts().Status && !areOccurrences(f, findings[b]) {
				agreed.join(a, b)
			}
		}
		visited[linked.findRoot(a)] = append(visited[linked.findRoot(a)], a)
	}
	return agreed
}

// areOccurrences reports whether a and b quote the same code on different lines. Each then needs its own fix or dismissal.
func areOccurrences(a, b Finding) bool {
	return a.Located && b.Located && a.FormatLocation() != b.FormatLocation() && diff.NormalizeQuote(a.Quote) == diff.NormalizeQuote(b.Quote)
}

// MergeVerified judges the findings of one request, and merges those that the seats call the same defect.
func (g Gate) MergeVerified(findings []Finding) (merged []Finding) {
	groups, indexes := groupSameDefects(findings), map[int]int{}
	for i, f := range findings {
		index, isMerged := indexes[groups.findRoot(i)]
		if isMerged {
			merged[index] = combine(merged[index], g.Judge(f))
		} else {
			indexes[groups.findRoot(i)], merged = len(merged), append(merged, g.Judge(f))
		}
	}
	return MergeRepeats(merged)
}

// combine returns one finding for two: a dismissed one, else an open one, else the more severe, else one that was located.
// It has the id and the key of the older.
func combine(a, b Finding) Finding {
	getRank := func(f Finding) []int {
		return []int{toInt(f.Status == Dismissed), toInt(f.IsOpen()), int(f.Severity), toInt(f.Located)}
	}
	combined, older := a, a
	if slices.Compare(getRank(b), getRank(a)) > 0 {
		combined = b
	}
	if cmp.Or(toInt(b.IsNew)-toInt(a.IsNew), len(b.ID)-len(a.ID), strings.Compare(b.ID, a.ID)) < 0 {
		older = b
	}
	combined.ID, combined.Key, combined.IsNew = older.ID, older.Key, older.IsNew
	combined.RaisedBy = Union(a.RaisedBy, b.RaisedBy)
	combined.AbsorbedKeys = slices.DeleteFunc(Union(append([]string{a.Key, b.Key}, a.AbsorbedKeys...), b.AbsorbedKeys), func(key string) bool { return key == older.Key })
	return combined
}

func toInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// MergeRepeats merges the findings that have one key.
func MergeRepeats(findings []Finding) []Finding {
	return mergeBy(findings, func(f Finding) string { return f.Key }, func(_, _ Finding) bool { return true })
}

// MergeForDisplay merges judged findings on one line that have the same status and words. If round 2 has not
// told them apart, it also assumes that different seats which report one line mean one defect.
func MergeForDisplay(findings []Finding) []Finding {
	return mergeBy(findings, func(f Finding) string { return f.getPosition() + "\x00" + string(f.Status) }, func(a, b Finding) bool {
		return a.Message == b.Message ||
			len(a.Verdicts)+len(b.Verdicts) == 0 && !slices.ContainsFunc(a.RaisedBy, func(slot string) bool { return slices.Contains(b.RaisedBy, slot) })
	})
}

func mergeBy(findings []Finding, getGroup func(Finding) string, areSame func(a, b Finding) bool) []Finding {
	merged, groups := []Finding{}, map[string][]int{}
	for _, f := range findings {
		group := getGroup(f)
		i := slices.IndexFunc(groups[group], func(index int) bool { return areSame(merged[index], f) })
		if i >= 0 {
			merged[groups[group][i]] = combine(merged[groups[group][i]], f)
		} else {
			groups[group], merged = append(groups[group], len(merged)), append(merged, f)
		}
	}
	return merged
}
