package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/tidwall/gjson"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/textfile"
)

// hookStateLifetime is how long the state of a session outlives its last call.
const hookStateLifetime = 14 * 24 * time.Hour

// A HookSession is one session of an agent whose stop hook is qreview.
type HookSession struct {
	workspace *workspace.Workspace
	repo      *git.Repo
	path      string
	isActive  bool // The agent says that the hook has blocked it already.
	state     hookState
}

type hookState struct {
	Start      string `json:"start"` // HEAD at the first call, or "" if there was no commit
	BlockCount int    `json:"blocks"`
}

// OpenHookSession returns the session that input, the JSON of a stop hook, names. Its state is outside the agent's project.
func OpenHookSession(w *workspace.Workspace, input string) (*HookSession, error) {
	id := gjson.Get(input, "session_id").Str
	if !gjson.Valid(input) || id == "" {
		return nil, fault.Usagef("standard input is not the JSON of a stop hook: it has no session_id")
	}
	repo, err := w.RequireRepo()
	if err != nil {
		return nil, err
	}
	dir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	s := &HookSession{workspace: w, repo: repo, path: filepath.Join(dir, "stop-hooks", config.HashName(repo.Dir, id)), isActive: gjson.Get(input, "stop_hook_active").Bool()}
	text, _ := textfile.Read(s.path)
	if json.Unmarshal(text, &s.state) != nil {
		s.state = hookState{Start: repo.GetHead().ID}
	}
	return s, nil
}

// SelectUnpushed returns the work up to the working tree: from base, or else from the branch's upstream, the trunk, or the session's start.
func (s *HookSession) SelectUnpushed(base string) (changeset.Source, error) {
	selection := git.Selection{Uncommitted: true}
	if base != "" {
		return changeset.Select(s.workspace, selection, base, nil)
	}
	head := s.repo.GetHead()
	trunk, err := s.repo.FindTrunk()
	if err != nil {
		return changeset.Source{}, err
	}
	if trunk.ID == "" || trunk.Ref == head.Ref { // The agent's commits move this trunk, so its policy is not trusted either.
		trunk = git.Revision{Name: fmt.Sprintf("%.12s", s.state.Start), ID: s.state.Start}
	}
	selection.Base = cmp.Or(s.repo.FindUpstream(head), trunk)
	selection.FromRoot = selection.Base.ID == "" || head.ID == ""
	source, err := changeset.Select(s.workspace, selection, "", nil)
	source.Trunk = &trunk
	return source, err
}

// RecordOutcome counts a review, and reports whether it may block the agent, which it does at most maxBlocks times in a row.
// Without a saved count, the agent's own flag bounds the loop.
func (s *HookSession) RecordOutcome(isBlocked bool, maxBlocks int) (canBlock bool, err error) {
	canBlock = isBlocked && s.state.BlockCount < maxBlocks
	s.state.BlockCount++
	if !canBlock {
		s.state.BlockCount = 0
	}
	dir := filepath.Dir(s.path)
	err = cmp.Or(os.MkdirAll(dir, 0o700), renameio.WriteFile(s.path, []byte(report.Line(s.state)), 0o600, renameio.WithTempDir(dir)))
	journal.Prune(dir, hookStateLifetime, "")
	if err != nil && s.isActive {
		return false, fmt.Errorf("cannot write %s, which counts the blocks: %w", s.path, fault.WithoutPath(err))
	}
	return canBlock, nil
}
