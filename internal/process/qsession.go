package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// FindQsession returns the qsession beside our own program, which is of the same release, or else the name for a search on PATH.
var FindQsession = sync.OnceValue(func() string {
	self, selfErr := os.Executable()
	beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), "qsession"))
	if selfErr != nil || err != nil {
		return "qsession"
	}
	return beside
})
