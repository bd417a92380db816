package facts

import "cmp"

// Observed is one fact, or the reason why it is unknown. The zero value is
// unknown, so a fact that nobody looked for cannot pass for "no" or "none".
type Observed[T any] struct {
	value T
	known bool
	why   string
}

// Known is a fact that was observed.
func Known[T any](value T) Observed[T] { return Observed[T]{value: value, known: true} }

// Unknown is a fact that could not be observed, and why.
func Unknown[T any](why string) Observed[T] { return Observed[T]{why: why} }

// Observe is the result of a call as a fact: the value, or unknown because of the error.
func Observe[T any](value T, err error) Observed[T] {
	if err != nil {
		return Unknown[T](err.Error())
	}
	return Known(value)
}

// Get returns the value, and whether it is known.
func (o Observed[T]) Get() (T, bool) { return o.value, o.known }

// Known reports whether there is a value.
func (o Observed[T]) Known() bool { return o.known }

// Why says why the fact is unknown. It is empty for a known one.
func (o Observed[T]) Why() string {
	if o.known {
		return ""
	}
	return cmp.Or(o.why, "it was not observed")
}

// Is reports whether a fact is known to have this value. An unknown one is neither true nor false.
func Is[T comparable](fact Observed[T], value T) bool { return fact.known && fact.value == value }
