package main

import (
	"testing"

	"quorum-sessions/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestManual(t *testing.T) { testkit.CheckManual(t, command().Usages(), "quorum-panel.7") }
