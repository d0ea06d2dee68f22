package store

import (
	"encoding/json"
	"os"

	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

// A Handover is what qresume tells the filter at the other end of a pipeline,
// because the agent's output cannot show it. Most turns need none.
type Handover struct {
	Context    *Cursor `json:"context,omitempty"`    // how much of the transcript was sent
	Family     string  `json:"family,omitempty"`     // a family from a file, which is never guessed
	NewID      string  `json:"new_id,omitempty"`     // the id that was chosen for a new thread
	Adopted    string  `json:"adopted,omitempty"`    // the id that --thread gave
	ReadOnly   *bool   `json:"read_only,omitempty"`  // whether the turn leaves the thread read-only
	SeenCount  int     `json:"seen,omitempty"`       // how many turns of the history the thread has seen, if some were replayed
	NeedsJSON  bool    `json:"needs_json,omitempty"` // The agent was given a schema of the user's.
	Unrecorded bool    `json:"unrecorded,omitempty"` // The turn must leave the marker alone.
}

// Hand leaves a handover for the filter. An empty one removes what an earlier call left.
// The filter looks for it only when the agent speaks, so it need not be written atomically.
func (d Dir) Hand(file string, handover Handover) error {
	open := d.create
	if handover == (Handover{}) {
		open = d.open
	}
	h, err := open()
	if err != nil {
		return ignoreAbsence(err)
	}
	defer h.close()
	if h.unlink(handoverFile(file)); handover == (Handover{}) {
		return nil
	}
	out, err := os.OpenFile(d.File(handoverFile(file)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	_, err = out.WriteString(report.Line(handover))
	return err
}

// Take returns and removes a marker's handover. It is empty if there is none.
func (d Dir) Take(file string) (handover Handover) {
	h, err := d.open()
	if err != nil {
		return handover
	}
	defer h.close()
	if text, _, err := textfile.ReadIn(h.fd, handoverFile(file)); err == nil {
		h.unlink(handoverFile(file))
		_ = json.Unmarshal(text, &handover)
	}
	return handover
}
