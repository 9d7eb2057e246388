package proc

import "golang.org/x/sys/unix"

// A guest's label is its soft limit on file locks, beside Mark's hard one. The
// range lies below any label of Mark's, and above any limit set in earnest.
const (
	firstGuestLabel = 1 << 20
	guestLabels     = 1 << 21
)

// AsGuest labels the processes that fork starts, and all that descend from
// them, with a number from 1 on. Nothing else may fork meanwhile.
func AsGuest(number int, fork func()) error {
	var own unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_LOCKS, &own); err != nil {
		return err
	}
	if err := unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: firstGuestLabel + uint64(number), Max: own.Max}); err != nil {
		return err
	}
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own) }() // the hard limit allows it
	fork()
	return nil
}

// Guest returns the number that AsGuest gave a process, or 0.
func Guest(pid int) int {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil || limit.Cur < firstGuestLabel || limit.Cur >= firstGuestLabel+guestLabels {
		return 0
	}
	return int(limit.Cur - firstGuestLabel)
}
