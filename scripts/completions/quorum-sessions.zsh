#compdef qresume qsession qgc qrestore qask quorum qvote qreview
# Each command lists its own candidates.
local -a candidates
candidates=(${(f)"$(${(Q)words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
compadd -a candidates || _default
