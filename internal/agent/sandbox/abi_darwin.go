package sandbox

func getABI() int { return 0 }
