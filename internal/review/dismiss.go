package review

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/policy"
	"quorum-sessions/internal/textfile"
)

// getDismissalsPath returns the file of a clone's own dismissals. It is in git's directory, where no change can write.
func getDismissalsPath(repo *git.Repo) string {
	return filepath.Join(repo.CommonDir, "quorum-dismissed.toml")
}

func readLocalDismissals(repo *git.Repo) (_ []finding.Dismissal, text string, err error) {
	source := textfile.TOML{Path: getDismissalsPath(repo)}
	source.Text, err = textfile.Read(source.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", fault.Usagef("cannot read %s: %v", source.Path, err)
	}
	dismissals, err := policy.ParseDismissals(source)
	return dismissals, string(source.Text), err
}

// editLocalDismissals replaces the clone's file with what edit makes of its dismissals and its text.
func editLocalDismissals(request *Request, edit func([]finding.Dismissal, string) (string, error)) error {
	repo, err := request.Workspace.RequireRepo()
	if err != nil {
		return err
	}
	lock, err := os.Open(repo.CommonDir) // The file is replaced, so the lock is on its directory.
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := filelock.Lock(lock, time.Minute); err != nil {
		return fmt.Errorf("cannot lock %s: %w", repo.CommonDir, err)
	}
	dismissals, text, err := readLocalDismissals(repo)
	if err != nil {
		return err
	}
	edited, err := edit(dismissals, text)
	switch path := getDismissalsPath(repo); {
	case err != nil || edited == text || request.IsDryRun:
		return err
	case len(edited) > textfile.MaxSize:
		return fault.Usagef("%s would be larger than 1 MiB", path).WithHint("delete the dismissals in it that no longer apply")
	default:
		return renameio.WriteFile(path, []byte(edited), 0o600, renameio.WithTempDir(repo.CommonDir))
	}
}

// DismissFinding adds the finding with the id or the FILE:LINE which to the clone's dismissals, and returns it and their file.
func DismissFinding(request *Request, which, reason string) (f finding.Finding, path string, err error) {
	repo, err := request.Workspace.RequireRepo()
	if err != nil {
		return f, "", err
	}
	history, err := OpenHistory(request)
	if err != nil {
		return f, "", err
	}
	if f, err = history.FindFinding(which); err != nil {
		return f, "", err
	}
	added := finding.NewDismissal(f, reason)
	return f, getDismissalsPath(repo), editLocalDismissals(request, func(dismissals []finding.Dismissal, text string) (string, error) {
		if _, exists := finding.IndexDismissals(dismissals)[added.GetKey()]; exists {
			return text, nil
		}
		return cmp.Or(text, "# Findings that block no review in this clone. qreview --reopen ID removes one.\n") + added.FormatTable(), nil
	})
}

// A ListedDismissal is a dismissal as --dismissals prints it.
type ListedDismissal struct {
	ID     string `json:"id"`     // that of the finding, if this is the first dismissal with its file and quote
	Source string `json:"source"` // "clone" or "policy"
	finding.Dismissal
}

// assignIDs gives each dismissal the id of its finding in the log, or else one that is made in the same way.
func (h *History) assignIDs(source string, dismissals []finding.Dismissal, ids finding.IDs) (listed []ListedDismissal) {
	known := map[string]string{}
	for _, getResult := range h.events.Summaries() {
		if len(dismissals) == 0 {
			break
		}
		for _, item := range gjson.Get(getResult(), "findings").ForEach {
			d := finding.Dismissal{File: item.Get("file").Str, Quote: item.Get("quote").Str, Context: item.Get("context").Str, Message: item.Get("message").Str}
			known[d.GetKey()] = cmp.Or(known[d.GetKey()], item.Get("id").Str)
		}
	}
	for _, d := range dismissals {
		id := known[d.GetKey()]
		if id == "" || ids[id] > 0 {
			id = ids.Assign(finding.Finding{File: d.File, Quote: d.Quote})
		}
		ids[id] = max(ids[id], 1)
		listed = append(listed, ListedDismissal{id, source, d})
	}
	return listed
}

// ListDismissals returns the clone's dismissals, and then the policy's.
func ListDismissals(request *Request) ([]ListedDismissal, error) {
	repo, err := request.Workspace.RequireRepo()
	if err != nil {
		return nil, err
	}
	history, historyErr := OpenHistory(request)
	local, _, localErr := readLocalDismissals(repo)
	p, policyErr := request.readPolicy(changeset.Source{Repo: repo})
	if err := cmp.Or(historyErr, localErr, policyErr); err != nil {
		return nil, err
	}
	ids := finding.IDs{}
	return slices.Concat(history.assignIDs("clone", local, ids), history.assignIDs("policy", p.Dismissed, ids)), nil
}

// ReopenFinding removes the clone's dismissal with that id, and returns it. The rest of the file stays as it was written.
func ReopenFinding(request *Request, id string) (removed finding.Dismissal, err error) {
	history, err := OpenHistory(request)
	if err != nil {
		return removed, err
	}
	err = editLocalDismissals(request, func(dismissals []finding.Dismissal, text string) (string, error) {
		index := slices.IndexFunc(history.assignIDs("clone", dismissals, finding.IDs{}), func(d ListedDismissal) bool { return d.ID == id })
		if index < 0 {
			return "", fault.Usagef("this clone has no dismissal %s", id).WithHint("--dismissals lists them; one of the policy's is removed by editing %s", policy.File)
		}
		removed = dismissals[index]
		return removeTable(text, slices.Delete(dismissals, index, index+1))
	})
	return removed, err
}

var tableHeader = regexp.MustCompile(`(?im)^[ \t]*\[\[[ \t"']*dismissed[ \t"']*\]\]`)

// removeTable removes the table of text without which it has the dismissals expected. Comments before the next table stay.
func removeTable(text string, expected []finding.Dismissal) (string, error) {
	headers := append(tableHeader.FindAllStringIndex(text, -1), []int{len(text)})
	for i := range len(headers) - 1 {
		lines := slices.Collect(strings.Lines(text[headers[i][0]:headers[i+1][0]]))
		end := headers[i+1][0]
		for _, line := range slices.Backward(lines) {
			if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != '#' {
				break
			}
			end -= len(line)
		}
		edited := text[:headers[i][0]] + strings.TrimLeft(text[end:], "\r\n")
		if remaining, err := policy.ParseDismissals(textfile.TOML{Text: []byte(edited)}); err == nil && slices.Equal(remaining, expected) {
			return edited, nil
		}
	}
	return "", fault.Usagef("that dismissal is not written as a [[dismissed]] table").WithHint("remove it from quorum-dismissed.toml in git's directory with an editor")
}
