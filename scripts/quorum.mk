# A review by several agents, one to a target, whose threads last from one make
# to the next. Include it, and run make -j3 review.
#
#   QUORUM_SLOTS = alice bob
#   QUORUM_COMMAND_alice = codex --sandbox read-only
#   QUORUM_COMMAND_bob = claude --model opus
#   include quorum.mk
#
# Targets: review, review-SLOT, review-reset to forget the threads, and
# review-gate, which runs qreview on your uncommitted work and fails unless that passes.
# A slot that is in the settings, or is named after its agent, needs no command,
# and is read-only if it can be.

# The default is the panel of your settings, or else each agent on PATH that can be read-only.
quorum_named := $(QUORUM_SLOTS)
ifeq ($(origin QUORUM_SLOTS),undefined)
QUORUM_SLOTS := $(shell qsession check --list 2>/dev/null | cut -f 1)
endif
# The prompt is text: make and the shell expand nothing in it.
QUORUM_PROMPT ?= Review this change. If you have seen an earlier version, say what is now better or worse.
# A shell command, whose output follows the prompt. If that is empty nobody is asked, unless the command is "true".
# If you set it, review-gate takes its output for the diff.
quorum_piped = $(if $(filter-out $$(quorum_diff),$(value QUORUM_INPUT)),yes)
quorum_diff := git diff HEAD
QUORUM_INPUT ?= $(quorum_diff)
# Each answer is kept here, as SLOT.md.
QUORUM_OUT ?= .review
# More flags for qsession run.
QUORUM_FLAGS ?= --timeout 20m
# More flags for qreview.
QUORUM_GATE_FLAGS ?=

quorum_goal := $(.DEFAULT_GOAL)
quorum_targets := $(addprefix review-,$(QUORUM_SLOTS))
quorum_quote = '$(subst ','\'',$1)'
quorum_program = $(firstword $(subst -, ,$*))
# These flags say who sits in a slot. If no command is known for it, its name is taken for a program.
quorum_seat = $(if $(QUORUM_COMMAND_$*),--command $(call quorum_quote,$(QUORUM_COMMAND_$*)), \
	$$(case $$(qsession check --list -s '$*' 2>/dev/null) in (*read-only) echo --read-only ;; ('') echo '--command=$(quorum_program)' ;; esac))
# With no slot and no command set, qreview chooses the seats as it always does.
quorum_gate_seats = $(if $(strip $(quorum_named) $(foreach slot,$(QUORUM_SLOTS),$(QUORUM_COMMAND_$(slot)))),$(foreach slot,$(QUORUM_SLOTS), \
	$(if $(QUORUM_COMMAND_$(slot)),-a $(call quorum_quote,$(slot)=$(QUORUM_COMMAND_$(slot))),-s '$(slot)')))
quorum_gate = qreview $(quorum_gate_seats) -o "$$quorum_out/gate" $(QUORUM_GATE_FLAGS)
# The answers are hidden from git, so that they are no part of the next change.
quorum_mkdir = { [ -d "$$quorum_out" ] || { mkdir -p -- "$$quorum_out" && echo '*' >"$$quorum_out/.gitignore"; }; }
# Unless an id is set, each branch has its own threads.
quorum_key = -i "$${QUORUM_INVOCATION_ID:-make/$$(git branch --show-current 2>/dev/null)}"

.PHONY: review review-reset review-gate $(quorum_targets)

review: $(quorum_targets)
ifeq ($(strip $(QUORUM_SLOTS)),)
	@qsession check --list; echo 'review: there are no slots, so set QUORUM_SLOTS or a panel in the settings' >&2; exit 2
endif

# Text reaches the recipe in the environment, and so needs no quoting.
unexport QUORUM_PROMPT
$(quorum_targets): export quorum_prompt = $(value QUORUM_PROMPT)
$(quorum_targets) review-gate: export quorum_out = $(QUORUM_OUT)
$(quorum_targets): export QUORUM_PERSISTENT_THREADS ?= true
$(quorum_targets): review-%:
	@$(quorum_mkdir) && new="$$quorum_out/.$*" && trap 'rm -f -- "$$new.in" "$$new.out"' EXIT && \
	rm -f -- "$$quorum_out/$*.md" && { $(QUORUM_INPUT); } </dev/null >"$$new.in" && \
	if [ ! -s "$$new.in" ] && [ $(call quorum_quote,$(strip $(QUORUM_INPUT))) != true ]; then \
		echo '$@: there is nothing to review, so nobody is asked' >&2; exit; \
	fi && \
	qsession run -q -s '$*' $(quorum_key) $(QUORUM_FLAGS) --literal --print answer \
		-p "$$quorum_prompt" -f - $(quorum_seat) <"$$new.in" >"$$new.out" && \
	mv -- "$$new.out" "$$quorum_out/$*.md" && \
	printf '# %s\n\n%s\n\n' '$*' "$$(cat -- "$$quorum_out/$*.md")" | \
	if [ -t 1 ]; then qsession --family text --print answer; else LC_ALL=C tr -d '\000-\010\013-\037\177'; fi

# An input goes through a file, since a pipe would hide that its command failed halfway.
quorum_gate_piped = input=$$(mktemp) && trap 'rm -f -- "$$input"' EXIT && { $(QUORUM_INPUT); } </dev/null >"$$input" && $(quorum_gate) <"$$input"
ifeq ($(filter gate,$(QUORUM_SLOTS)),)
review-gate:
	@$(quorum_mkdir) && $(if $(quorum_piped),$(quorum_gate_piped),$(quorum_gate) --uncommitted)
endif

review-reset:
	@qgc --drop $(quorum_key)

# Being included does not make review the default goal.
.DEFAULT_GOAL := $(quorum_goal)
