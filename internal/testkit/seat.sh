#!/bin/sh
# A seat of the family text that follows a script: "seat A B" does A in its first turn, and B from then on.
# It keeps each prompt in the project, as SLOT.N. TAG in an answer stands for the turn's tag.
turn=1
while [ -e "$QUORUM_SEAT.$turn" ]; do
	turn=$((turn + 1))
	[ $# -eq 1 ] || shift
done
tag=$(tee "$QUORUM_SEAT.$turn" | grep -Eo '(VOTE|REVIEW|CHECK)-[0-9a-f]{8}' | tail -n 1)
case $1 in
crash) exit 1 ;;
401 | 429) echo "error: $1" >&2 && exit 1 ;;
hang) exec sleep 600 ;;
echo) cat "$QUORUM_SEAT.$turn" ;;
prose) echo 'Yes, this passes.' ;;
@*) sed "s/TAG/$tag/" "${1#@}" ;;
*) printf 'Reason %s in turn %s.\n%s: %s\n' "$$" "$turn" "$tag" "$1" ;;
esac
