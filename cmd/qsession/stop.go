package main

import (
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/turn"
)

const stopHelp = `qsession stop -i review-42 -s alice

End the running and waiting turns of an invocation, and wait until they end.
Each keeps its thread. An attached slot is left alone.
usage: qsession stop [FLAG...]

  -i, --invocation ID   whose turns to end (QUORUM_INVOCATION_ID)
  -s, --slot NAME       end only this slot's
  --all                 in every worktree of the repository
  --root DIR            the project that holds the markers (QUORUM_ROOT)

-h, --help shows this and --version the version. The manual is qsession(1).
`

func stopCommand() cli.Command {
	return cli.Command{Name: "qsession stop", Help: stopHelp, Flags: append(flags.Key(), cli.Flag{Name: "all"}), Run: stop}
}

func stop(call *cli.Call) error {
	key, err := flags.TypedKey(call)
	if err != nil {
		return err
	}
	key.Invocation = flags.InvocationID(call)
	if key.Invocation == "" {
		return fault.Usagef("there is no invocation id").WithHint("give -i ID; qsession list shows the running turns")
	}
	place, err := flags.Place(call)
	if err != nil {
		return err
	}
	roots := findRoots(call, place.Root)
	slots, err := turn.Stop(roots, key)
	if len(slots) > 0 {
		call.Log.Infof("stopped %s", strings.Join(slots, ", "))
	} else if err == nil {
		call.Log.Infof("nothing is running in the invocation %s", key.Invocation)
	}
	hintAtOtherWorktrees(call, roots, key)
	return err
}
