// Package nvidia reads the tables that nvidia-smi prints.
package nvidia

import "strings"

const (
	// Format is the argument that asks for what Rows reads.
	Format = "--format=csv,noheader,nounits"
	// IdleMiB is more than a driver or a desktop keeps on a GPU that nobody computes on.
	IdleMiB = 1024
)

// Rows returns the lines that have so many columns and a GPU's UUID in one of them, which warnings have not.
func Rows(reply string, columns int) (rows [][]string) {
	for line := range strings.Lines(reply) {
		row, named := strings.Split(line, ","), false
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
			named = named || strings.HasPrefix(row[i], "GPU-")
		}
		if named && len(row) == columns {
			rows = append(rows, row)
		}
	}
	return rows
}
