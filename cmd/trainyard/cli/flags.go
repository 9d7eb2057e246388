package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// The kinds of flag that pflag lacks, and the parsers of their values.

// override adds a flag that is checked at once, and whose change is applied later.
func override[Target, Value any](cmd *cobra.Command, changes *[]func(*Target), name, usage string, parse func(string) (Value, error), set func(*Target, Value)) {
	cmd.Flags().Func(name, usage, func(text string) error {
		value, err := parse(text)
		if err == nil {
			*changes = append(*changes, func(target *Target) { set(target, value) })
		}
		return err
	})
}

// amountFlag adds a flag that is checked at once, and applied when its edit is called.
func amountFlag[T any](cmd *cobra.Command, edits *[]func(), name, usage string, target *T, parse func(string) (T, error)) {
	cmd.Flags().Func(name, usage, func(text string) error {
		value, err := parse(text)
		*edits = append(*edits, func() { *target = value })
		return err
	})
}

// optionalBool adds a flag whose value is nil unless it is given.
func optionalBool(cmd *cobra.Command, name, usage string) func() *bool {
	value := cmd.Flags().Bool(name, false, usage)
	return func() *bool {
		if !cmd.Flags().Changed(name) {
			return nil
		}
		return value
	}
}

// givenText is a flag that leaves its target nil until it is given.
type givenText[T ~string] struct{ target **T }

func (g givenText[T]) Set(text string) error { *g.target = new(T(text)); return nil }
func (givenText[T]) String() string          { return "" }
func (givenText[T]) Type() string            { return "string" }

func textFlag[T ~string](cmd *cobra.Command, target **T, name, usage string) {
	cmd.Flags().Var(givenText[T]{target}, name, usage)
}

func asText[T ~string](text string) (T, error) { return T(text), nil }

func names[Value ~string](values []Value) []string {
	return pluck(values, func(value Value) string { return string(value) })
}

func oneOf[Value ~string](values []Value) func(string) (Value, error) {
	return func(text string) (Value, error) {
		if !slices.Contains(values, Value(text)) {
			return "", errors.New("must be one of " + strings.Join(names(values), ", "))
		}
		return Value(text), nil
	}
}

func absolute(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	return filepath.Abs(path)
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		number, err := strconv.Atoi(text)
		if err != nil || number < least {
			return 0, fmt.Errorf("must be a whole number of %d or more", least)
		}
		return number, nil
	}
}

func pointed[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

// orNone makes a parser take "none" for no limit.
func orNone[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		if text == "none" {
			return nil, nil
		}
		return pointed(parse)(text)
	}
}
