package report

import (
	"encoding/json"
	"time"

	"quorum-sessions/internal/fault"
)

// An Event is something that happens in a turn. The last one is always a Result.
type Event interface{ Type() string }

// A Start says that the agent has been started. A turn that tries again has several.
type Start struct {
	Slot   *string `json:"slot"`
	Family *string `json:"family"`
	Mode   string  `json:"mode"`
	Round  *int64  `json:"round"`
	PID    int     `json:"pid"`

	AgentPID int `json:"agent_pid,omitempty"` // It leads a session of its own.
}

// A Thread says that the thread's id is known.
type Thread struct {
	ID string `json:"thread_id"`
}

// A Tool says that the agent has called a tool.
type Tool struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

// A Warning says that something went wrong, and that the turn goes on.
type Warning struct {
	Message string  `json:"message"`
	Hint    *string `json:"hint"`
}

// NewWarning returns the event for a notice.
func NewWarning(n fault.Notice) Warning {
	return Warning{fault.RedactURLs(n.Message), OrNull(fault.RedactURLs(n.Hint))}
}

// Notice is the reverse of NewWarning.
func (w Warning) Notice() fault.Notice { return fault.Notice{Message: w.Message, Hint: OrZero(w.Hint)} }

// A Retry says that the turn waits out a rate limit, and until when.
type Retry struct {
	Reason  string    `json:"reason"`
	RetryAt time.Time `json:"retry_at"`
}

// NewRetry returns the event for a wait that ends at the given time.
func NewRetry(reason string, at time.Time) Retry { return Retry{reason, *retryTime(at)} }

// Type returns the value of the event's key "type".
func (Start) Type() string { return "start" }

// Type implements Event.
func (Thread) Type() string { return "thread" }

// Type implements Event.
func (Tool) Type() string { return "tool" }

// Type implements Event.
func (Warning) Type() string { return "warning" }

// Type implements Event.
func (Retry) Type() string { return "retry" }

// Type implements Event.
func (Result) Type() string { return "result" }

// EventLine encodes an event as one line, with its type first.
func EventLine(e Event) string { return `{"type":"` + e.Type() + `",` + Line(e)[1:] }

// ParseEvent is the reverse of EventLine. It returns nil for a line that is no event of ours.
func ParseEvent(line []byte) Event {
	var head struct{ Type string }
	if json.Unmarshal(line, &head) != nil {
		return nil
	}
	switch head.Type {
	case "start":
		return decode[Start](line)
	case "thread":
		return decode[Thread](line)
	case "tool":
		return decode[Tool](line)
	case "warning":
		return decode[Warning](line)
	case "retry":
		return decode[Retry](line)
	case "result":
		return decode[Result](line)
	}
	return nil
}

func decode[E Event](line []byte) Event {
	var event E
	if json.Unmarshal(line, &event) != nil {
		return nil
	}
	return event
}
