# Completion for the commands of quorum-sessions. Each command lists its own candidates.
function __quorum_sessions_candidates
    set -l words (commandline -opc)
    set -l unfinished (commandline -ct)
    $words[1] --complete $words[2..-1] "$unfinished" 2>/dev/null
end

for name in qresume qsession qgc qrestore qask quorum qvote qreview
    complete -c $name -e
    complete -c $name -f -a '(__quorum_sessions_candidates)' -n '__quorum_sessions_candidates | string length -q'
end
