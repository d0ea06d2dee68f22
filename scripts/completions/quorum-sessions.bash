# Completion for the commands of quorum-sessions. Each command lists its own candidates.
# shellcheck shell=bash
_quorum_sessions() {
	local candidate
	COMPREPLY=()
	# Not compgen -W, which would expand a slot's name as shell text.
	while IFS= read -r candidate; do
		COMPREPLY+=("$(printf %q "$candidate")")
	done < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _quorum_sessions qresume qsession qgc qrestore qask quorum qvote qreview
