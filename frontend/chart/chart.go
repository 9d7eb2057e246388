// Package chart lays out line charts, which a template then draws as SVG.
package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	// size is the width and the height of the drawing, as in the template's viewBox.
	size = 1000
	// columns is how many places along a chart tell their values to a pointer.
	columns = 40
)

// Point is a mean, which may be NaN, with the extremes behind it.
type Point struct {
	X, Y, Low, High float64
	// Fresh parts it from the point before, and Flagged marks it as having values that cannot be drawn.
	Fresh, Flagged bool
}

// Line is a named run of points. Tone is its colour's class.
type Line struct {
	Name, Tone string
	Points     []Point
}

// Drawing is a chart in the drawing's coordinates.
type Drawing struct {
	// XLabels run from the left and YLabels from the top, evenly spaced.
	XLabels, YLabels []string
	Grid, Flags      string
	Shapes           []Shape
	Columns          []Column
	// Hidden says that a log scale left values out.
	Hidden bool
}

// Shape is the SVG paths of a line and of the band between its extremes.
type Shape struct{ Name, Tone, Line, Band string }

// Column is a strip of the chart, and the values in it.
type Column struct {
	X, Width int
	Title    string
}

// Draw lays out lines, of which later ones lie on top.
func Draw(lines []Line, x, y Axis) (d Drawing) {
	var xs, ys []float64
	for _, line := range lines {
		for _, p := range line.Points {
			if xs = append(xs, p.X); !math.IsNaN(p.Y) {
				ys, d.Hidden = append(ys, p.Y, p.Low, p.High), d.Hidden || !y.shows(p.Y)
			}
		}
	}
	f := frame{x.fit(xs), y.fit(ys)}
	d.XLabels, d.YLabels = f.x.labels(), f.y.labels()
	slices.Reverse(d.YLabels)
	for i := 1; i < f.y.steps; i++ {
		d.Grid += fmt.Sprintf("M0 %dH%d", size*i/f.y.steps, size)
	}
	flagged := map[int]bool{}
	for _, line := range lines {
		d.Shapes = append(d.Shapes, f.shape(line))
		for _, p := range line.Points {
			if at := int(f.x.share(p.X) * size); p.Flagged && !flagged[at] {
				flagged[at], d.Flags = true, d.Flags+fmt.Sprintf("M%d 0V%d", at, size)
			}
		}
	}
	d.Columns = f.columns(lines)
	return d
}

type frame struct{ x, y scale }

func (f frame) at(x, y float64) string {
	return fmt.Sprintf("%.0f %.0f ", f.x.share(x)*size, (1-f.y.share(y))*size)
}

func (f frame) shape(line Line) Shape {
	var path, band strings.Builder
	var run []Point
	finish := func() {
		if len(run) == 0 {
			return
		}
		path.WriteString("M")
		for _, p := range run {
			path.WriteString(f.at(p.X, p.Y))
		}
		if len(run) == 1 {
			path.WriteString("m-3 0h6")
		}
		if slices.ContainsFunc(run, func(p Point) bool { return p.Low != p.High }) {
			band.WriteString("M")
			for _, p := range run {
				band.WriteString(f.at(p.X, p.High))
			}
			for _, p := range slices.Backward(run) {
				band.WriteString(f.at(p.X, p.Low))
			}
			band.WriteString("Z")
		}
		run = run[:0]
	}
	for _, p := range line.Points {
		if p.Fresh || !f.y.shows(p.Y) {
			finish()
		}
		if f.y.shows(p.Y) {
			run = append(run, p)
		}
	}
	finish()
	return Shape{line.Name, line.Tone, path.String(), band.String()}
}

func (f frame) columns(lines []Line) (found []Column) {
	var titles [columns][]string
	for _, line := range lines {
		var latest [columns]*Point
		for i, p := range line.Points {
			latest[min(max(int(f.x.share(p.X)*columns), 0), columns-1)] = &line.Points[i]
		}
		for i, p := range latest {
			if p == nil {
				continue
			}
			value := "not finite"
			if !math.IsNaN(p.Y) {
				if value = f.y.Format(p.Y); p.Low != p.High {
					value += fmt.Sprintf(" (%s to %s)", f.y.Format(p.Low), f.y.Format(p.High))
				}
			}
			titles[i] = append(titles[i], fmt.Sprintf("%s at %s: %s", line.Name, f.x.Format(p.X), value))
		}
	}
	for i, title := range titles {
		if len(title) > 0 {
			found = append(found, Column{i * size / columns, size / columns, strings.Join(title, "\n")})
		}
	}
	return found
}
