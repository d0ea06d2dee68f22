package turn

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/text/transform"

	"github.com/cespare/xxhash/v2"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/textfile"
)

const blankLine = "\n\n"

func promptTooLong() error {
	return fault.Usagef("the prompt with its context is over the limit of 64 MiB").WithHint("name a large file in the prompt, for the agent to read")
}

// A message is what a turn has to say.
type message struct {
	prompt     string  // "" if none was given
	transcript *string // the whole of the context file, or nil if there is none

	// These surround the rest, in this order, and are not recorded.
	replay, preamble, epilogue string
}

// readPrompt joins the prompt's parts with blank lines, and copies none of them twice.
func readPrompt(ctx context.Context, s Spec) (string, error) {
	prompt := s.Prompt
	for _, name := range s.Files {
		before := prompt
		if before != "" {
			before += blankLine
		}
		text, err := readAfter(ctx, before, name, s.Stdin)
		if err == nil {
			err = checkEncoding(s.Command.Family, name, text[len(before):], 0)
		}
		if err != nil {
			return "", err
		} else if len(text) > len(before) {
			prompt = text
		}
	}
	return prompt, nil
}

// readTranscript returns nil if the spec has no context file.
func readTranscript(ctx context.Context, s Spec) (*string, error) {
	switch s.ContextFile {
	case "":
		return nil, nil
	case "-":
		return nil, fault.Usagef("--context needs a file, which lasts from turn to turn").WithHint("-f - adds standard input to the prompt")
	}
	text, err := readAfter(ctx, "", s.ContextFile, nil)
	if err != nil {
		return nil, err
	}
	return &text, nil
}

// readAfter returns before, followed by the text of a file, or of stdin for "-".
func readAfter(ctx context.Context, before, name string, stdin *os.File) (string, error) {
	text, err := textfile.ReadAll(ctx, before, name, stdin, family.MaxPrompt)
	switch {
	case err != nil && ctx.Err() != nil:
		cause := causeOf(ctx)
		return "", fault.Errorf(cause.Cause, "%v, while reading %s", cause, textfile.Describe(name))
	case err != nil:
		return "", inputError(name, err)
	case len(text) > family.MaxPrompt:
		return "", promptTooLong()
	}
	added, _, err := transform.String(textfile.Decoder(), text[len(before):])
	if added == text[len(before):] {
		return text, err
	}
	return before + added, err
}

func inputError(name string, err error) *fault.Error {
	return fault.Errorf(fault.Failed, "cannot read %s: %v", textfile.Describe(name), fault.WithoutPath(err))
}

// checkEncoding names the place in a file that an agent would refuse. The text starts after offset bytes of that file.
func checkEncoding(f *family.Family, name, text string, offset int) error {
	if !f.OnlyUTF8 {
		return nil
	}
	if at := textfile.InvalidAt(text); at > 0 {
		return fault.Usagef("%s takes only UTF-8, and byte %d of %s is not", f.Name, offset+at, textfile.Describe(name)).WithHint("convert it with iconv")
	}
	return nil
}

// forThread returns the prompt, after the part of the transcript that the thread has not seen.
func (m message) forThread(s Spec, seen store.Cursor) (string, error) {
	if m.prompt == "" && s.ContextFile != "" {
		return "", fault.Usagef("--context needs a prompt to go in front of").WithHint("give one with -p or -f")
	}
	var news string
	if m.transcript != nil {
		news = unseen(*m.transcript, seen)
	}
	switch {
	case news == "":
		return m.prompt, nil
	case len(news)+len(blankLine)+len(m.prompt) > family.MaxPrompt:
		return "", promptTooLong()
	}
	return news + blankLine + m.prompt, checkEncoding(s.Command.Family, s.ContextFile, news, len(*m.transcript)-len(news))
}

// cursor returns what a thread has seen once it was sent the message, or nil if there is no transcript.
func (m message) cursor() *store.Cursor {
	if m.transcript == nil {
		return nil
	}
	return new(cursorAfter(*m.transcript))
}

// cursorAfter only has to tell an appended file from a rewritten one, so its hash need not be cryptographic.
func cursorAfter(transcript string) store.Cursor {
	return store.Cursor{Bytes: int64(len(transcript)), Hash: fmt.Sprintf("xxh64:%016x", xxhash.Sum64String(transcript))}
}

// unseen returns the part of transcript after the cursor, or all of it if it was rewritten.
func unseen(transcript string, seen store.Cursor) string {
	if seen.Bytes == 0 || seen.Bytes > int64(len(transcript)) || cursorAfter(transcript[:seen.Bytes]) != seen {
		return transcript
	}
	return transcript[seen.Bytes:]
}
