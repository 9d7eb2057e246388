package launch

import "errors"

// unreadBytes cannot be asked of a pipe's writing end.
func unreadBytes(int) (uint32, error) { return 0, errors.ErrUnsupported }
