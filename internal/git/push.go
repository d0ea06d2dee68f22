package git

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"quorum-sessions/internal/fault"
)

// An Update is one line of what git gives a pre-push hook.
type Update struct {
	LocalRef, New  string // New is "" for a deletion.
	RemoteRef, Old string // Old is "" for a new ref.
}

// ParseUpdates reads a pre-push hook's standard input.
func ParseUpdates(text string) (updates []Update, err error) {
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		n := len(words) // The local ref is as it was typed, and may have spaces.
		if n == 0 {
			continue
		} else if n < 4 || !isObjectID(words[n-3]) || !isObjectID(words[n-1]) {
			return nil, fault.Usagef("%.80q is not what git gives a pre-push hook", strings.TrimSpace(line)).WithHint("see 'man githooks'")
		}
		updates = append(updates, Update{strings.Join(words[:n-3], " "), unlessZero(words[n-3]), words[n-2], unlessZero(words[n-1])})
	}
	return updates, nil
}

func isObjectID(word string) bool {
	return (len(word) == 40 || len(word) == 64) && strings.Trim(word, "0123456789abcdef") == ""
}

func unlessZero(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

// A Push is the remote that refs are pushed to.
type Push struct {
	repo        *Repo
	remote, url string
	trunk       Revision
	advertised  func() (advertisement, error)
}

// An advertisement is what a remote says that it has.
type advertisement struct {
	commits map[string]string // by ref
	head    string            // the ref of its default branch, or ""
}

// PushTo takes the two arguments of a pre-push hook.
func (r *Repo) PushTo(remote, url string, trunk Revision) *Push {
	p := &Push{repo: r, remote: remote, url: url, trunk: trunk}
	p.advertised = sync.OnceValues(p.ask)
	return p
}

func (p *Push) ask() (advertisement, error) {
	out, err := p.repo.output("", "ls-remote", "--symref", "--", p.url)
	a := advertisement{commits: map[string]string{}}
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) == 2 {
			a.commits[words[1]] = words[0]
		} else if len(words) == 3 && words[2] == "HEAD" {
			a.head = words[1]
		}
	}
	return a, err
}

// Change returns what an update brings that is the user's own. qreview(1) lists the rules.
func (p *Push) Change(u Update) (c Change, needsReview bool, err error) {
	r := p.repo
	if u.New == "" || strings.HasPrefix(u.RemoteRef, "refs/notes/") {
		return c, false, nil
	}
	tip, old := r.commit(u.New), ""
	if tip == "" {
		return c, false, fault.Errorf(fault.Failed, "%s is no commit, so it cannot be reviewed", u.LocalRef)
	} else if u.Old != "" {
		old = r.commit(u.Old) // It stays "" if it was never fetched.
	}
	c = Change{Base: old, Head: tip, Last: tip, Tree: tip, Branch: Revision{Ref: u.LocalRef}.GetBranch()}
	if u.LocalRef == "HEAD" {
		c.Branch = r.GetHead().GetBranch()
	}
	switch {
	case tip == old, p.catchesUp(tip, u.Old):
		return c, false, nil
	case old != "":
		c.Base = p.findStart(u.RemoteRef, old, tip)
		return c, c.Base != tip, nil
	case u.Old == "" && p.isDefault(u.RemoteRef) && !r.shallow:
		return c, true, nil
	}
	c.Base, needsReview, err = p.newestShared(tip, p.listPublished(u))
	return c, needsReview, err
}

// findStart returns old, or the merge base with the trunk if tip has commits of the trunk that old lacks.
// A push to the trunk itself always starts at old, even if this clone's idea of the trunk is stale.
func (p *Push) findStart(ref, old, tip string) string {
	r := p.repo
	if !p.trunk.IsRemote() || ref == "refs/heads/main" || ref == "refs/heads/master" {
		return old
	}
	merged := r.line("merge-base", p.trunk.ID, tip)
	if merged == "" || r.Has(old, merged) || p.isDefault(ref) {
		return old
	}
	if remote, _ := p.advertised(); ref == remote.head {
		return old
	}
	return merged
}

// catchesUp reports whether the push moves a fork's branch forward to a commit of upstream's trunk.
func (p *Push) catchesUp(tip, old string) bool {
	r := p.repo
	upstream := r.findDefaultBranch("upstream")
	return upstream.ID != "" && !p.isAt("upstream") && r.Has(upstream.ID, tip) && (old == "" || r.Has(tip, old))
}

// isAt reports whether the push goes to the remote of that name.
func (p *Push) isAt(remote string) bool {
	return p.remote == remote || p.url == p.repo.line("remote", "get-url", "--", remote)
}

func (p *Push) isDefault(ref string) bool {
	if known := p.repo.findDefaultBranch(p.remote); known.ID != "" {
		return ref == "refs/heads/"+strings.TrimPrefix(known.Name, p.remote+"/")
	}
	a, _ := p.advertised()
	if a.head == "" && a.commits["refs/heads/main"] == "" {
		return ref == "refs/heads/main" && a.commits["refs/heads/master"] == "" || ref == "refs/heads/master"
	}
	return ref == cmp.Or(a.head, "refs/heads/main")
}

// listPublished returns the commits from which an update may start if this clone lacks the ref's old tip.
// Other branches count only for a new ref: their commits may have been pushed without a review.
func (p *Push) listPublished(u Update) (commits []string) {
	prefix := "refs/remotes/" + p.remote + "/"
	if p.trunk.IsRemote() && (u.Old != "" && !p.isDefault(u.RemoteRef) || !strings.HasPrefix(p.trunk.Ref, prefix)) {
		commits = append(commits, p.trunk.ID)
	}
	if u.Old != "" {
		return append(commits, strings.Fields(p.repo.findFirstRef(prefix+strings.TrimPrefix(u.RemoteRef, "refs/heads/")).ID)...)
	}
	// The remote may have been pointed elsewhere since it was fetched, so it is asked which branches it has.
	remote, err := p.advertised()
	for line := range strings.Lines(p.repo.line("for-each-ref", "--format=%(objectname) %(refname)", prefix)) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		if err != nil || remote.commits["refs/heads/"+strings.TrimPrefix(ref, prefix)] != "" {
			commits = append(commits, id)
		}
	}
	return slices.AppendSeq(commits, maps.Values(remote.commits))
}

// newestShared returns the newest ancestor of tip that is published, or "" if there is none.
func (p *Push) newestShared(tip string, published []string) (base string, hasNews bool, err error) {
	r := p.repo
	var except strings.Builder
	for _, commit := range published {
		except.WriteString("^" + commit + "\n")
	}
	walk, err := r.output(except.String(), "rev-list", "--ignore-missing", "--boundary", "--stdin", tip, "--")
	if err != nil || walk == "" {
		return "", false, err
	}
	commits := strings.Fields(walk)
	var boundary strings.Builder
	for _, commit := range commits {
		if id, isShared := strings.CutPrefix(commit, "-"); isShared {
			boundary.WriteString(id + "\n")
		}
	}
	if boundary.Len() == 0 {
		_, err := r.firstParent(commits[len(commits)-1]) // The oldest commit of a shallow clone is no first commit.
		return "", true, err
	}
	newest, err := r.output(boundary.String(), "rev-list", "--date-order", "--max-count=1", "--stdin", "--")
	base = strings.TrimSpace(newest)
	if err != nil || p.trunk.ID == "" {
		return base, true, err
	}
	// If the trunk has been merged in, a diff from anywhere else would have other people's work in it.
	if merged := r.line("merge-base", p.trunk.ID, tip); merged != "" && !slices.Contains(commits, merged) && !r.Has(base, merged) {
		return merged, true, nil
	}
	return base, true, nil
}
