package turn

import (
	"encoding/json"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/fence"
)

// missingValuePrefix starts the answer of a repair that would have had to invent a value.
const missingValuePrefix = "MISSING:"

// addSchema asks for a structured answer after the prompt. schema may be nil.
func (m *message) addSchema(schema Schema) {
	if schema != nil {
		m.epilogue = "\n\nEnd with your final answer as one JSON value, alone or in a last code fence. It must be valid under this JSON Schema:\n\n" + schema.String() + "\n"
	}
}

func formatRepairPrompt(prompt, answer string, schema Schema, problem error) string {
	return "An agent was given the prompt below, and its answer had to be one JSON value that is valid under a JSON Schema. It is not. " +
		"Reformat that answer, and reply with the JSON value alone. Do not do the task, use no tool, and add or change no fact. " +
		"If the answer lacks a value that the schema requires, do not guess: reply with " + missingValuePrefix + " and the name of that value.\n\n" +
		fence.Around("PROMPT", prompt) + "\n\n" + fence.Around("ANSWER", answer) + "\n\n" +
		fence.Around("ERRORS", problem.Error()) + "\n\nThis is the schema:\n\n" + schema.String() + "\n"
}

// applySchema fails a successful attempt whose answer is invalid. It runs after the commit, so the thread and the history keep that answer.
func applySchema(made step, s settlement) settlement {
	s.original = s.Answer
	if s.Err != nil || made.spec.Schema == nil {
		return s
	}
	if trimmed := strings.TrimSpace(s.Answer); made.role == repairRole && strings.HasPrefix(trimmed, missingValuePrefix) {
		s.Err = fault.Errorf(fault.Schema, "the answer lacks a value: %.200s", strings.TrimSpace(trimmed[len(missingValuePrefix):]))
		return s
	}
	var err error
	if s.data, err = made.spec.Schema.Extract(s.Answer); err != nil {
		s.Err = fault.Errorf(fault.Schema, "the answer is not valid under the schema: %v", err)
	} else if !made.spec.IsSchemaNative || !json.Valid([]byte(s.Answer)) {
		s.Answer, s.Plain = string(s.data), false
	}
	return s
}
