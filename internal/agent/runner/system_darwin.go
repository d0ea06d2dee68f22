package runner

import "os"

const bytesToRead = 0x4004667f // FIONREAD in sys/filio.h

// enlargePipe does nothing, since macOS has no way to ask for a larger pipe.
func enlargePipe(*os.File) {}

func unlinkedFile() (*os.File, error) { return temporaryFile() }

// sealFile does nothing, since macOS has no seals.
func sealFile(*os.File) {}

// freeStart does nothing. The file is on disk, and goes when the turn ends.
func freeStart(*os.File, int64) {}
