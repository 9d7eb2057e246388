package local

import "os"

// allocate takes disk space for a file.
func allocate(file *os.File, size int64) error {
	_, err := file.Write(make([]byte, size))
	return err
}
