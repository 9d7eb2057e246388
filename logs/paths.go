package logs

import (
	"iter"
	"regexp/syntax"
)

// paths follows the instructions of an expression that take no character.
type paths struct {
	program *syntax.Prog
	visited []bool
}

func newPaths(program *syntax.Prog) paths {
	return paths{program, make([]bool, len(program.Inst))}
}

// ends yields each instruction that matches or takes a character, and is
// reached from those on the stack where the given conditions hold. It uses the stack up.
func (p paths) ends(holds syntax.EmptyOp, stack []uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		clear(p.visited)
		for len(stack) > 0 {
			pc := stack[len(stack)-1]
			if stack = stack[:len(stack)-1]; p.visited[pc] {
				continue
			}
			p.visited[pc] = true
			switch inst := &p.program.Inst[pc]; inst.Op {
			case syntax.InstFail:
			case syntax.InstAlt, syntax.InstAltMatch:
				stack = append(stack, inst.Out, inst.Arg)
			case syntax.InstCapture, syntax.InstNop:
				stack = append(stack, inst.Out)
			case syntax.InstEmptyWidth:
				if syntax.EmptyOp(inst.Arg)&^holds == 0 {
					stack = append(stack, inst.Out)
				}
			default:
				if !yield(pc) {
					return
				}
			}
		}
	}
}
