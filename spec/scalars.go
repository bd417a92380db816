package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Version is a release such as 1.34.3.
type Version struct{ Major, Minor, Patch int }

// ParseVersion reads MAJOR.MINOR.PATCH, with or without a leading v.
func ParseVersion(text string) (Version, error) {
	parts := strings.Split(strings.TrimPrefix(strings.ToLower(text), "v"), ".")
	numbers := make([]int, len(parts))
	for i, part := range parts {
		number, err := strconv.ParseUint(part, 10, 16)
		if err != nil {
			return Version{}, fmt.Errorf("%q is not a version", text)
		}
		numbers[i] = int(number)
	}
	switch len(numbers) {
	case 3:
		return Version{numbers[0], numbers[1], numbers[2]}, nil
	case 2:
		return Version{}, fmt.Errorf("%q has no patch number", text)
	}
	return Version{}, fmt.Errorf("%q is not a version", text)
}

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// IsZero reports whether no version is set.
func (v Version) IsZero() bool { return v == Version{} }

// Compare orders versions as cmp.Compare does.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor),
		cmp.Compare(v.Patch, other.Patch))
}

// MarshalText implements encoding.TextMarshaler.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}

// Duration is a length of time such as 90s or 1h30m.
type Duration struct{ time.Duration }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a length of time above zero", text)
	}
	d.Duration = parsed
	return nil
}

// Share is a number of hosts, or a percentage of them such as 25%.
type Share struct {
	Amount  int
	Percent bool
}

// Of is the share of total, rounded down, and at least one.
func (s Share) Of(total int) int {
	if s.Percent {
		return max(1, total*s.Amount/100)
	}
	return max(1, s.Amount)
}

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) {
	text := strconv.Itoa(s.Amount)
	if s.Percent {
		text += "%"
	}
	return []byte(text), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	amount, err := strconv.Atoi(digits)
	if err != nil || amount < 1 || (percent && amount > 100) {
		return fmt.Errorf("%q is neither a count from 1 nor a percentage from 1%% to 100%%", text)
	}
	*s = Share{amount, percent}
	return nil
}

// Value is plain text, or {fromEnv: NAME}.
type Value struct{ Text, FromEnv string }

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.FromEnv != "" {
		return json.Marshal(Secret{v.FromEnv})
	}
	return json.Marshal(v.Text)
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	*v = Value{}
	if json.Unmarshal(data, &v.Text) == nil {
		return nil
	}
	var secret Secret
	if json.Unmarshal(data, &secret) != nil {
		return errors.New("a value is text or {fromEnv: NAME}")
	}
	v.FromEnv = secret.FromEnv
	return nil
}
