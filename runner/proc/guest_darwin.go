package proc

// AsGuest only calls fork: macOS has no label that a process hands down.
func AsGuest(_ int, fork func()) error {
	fork()
	return nil
}

// Guest cannot tell.
func Guest(int) int { return 0 }
