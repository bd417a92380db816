package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// settingClass is the kind of care that a setting needs.
type settingClass int

const (
	// Keelson's own work depends on it: identity, membership, certificates, and where it looks for a component.
	classOwned settingClass = iota
	// The component takes the flag, and then goes by its configuration file.
	classIgnored
	// Some values would open the cluster up or break it.
	classRestricted
	// The file's items are added to Keelson's.
	classAdditive
	// The component does not start with both this flag and certain others.
	classExclusive
	// A change would lose track of data or of running pods.
	classFixed
	// A change must keep live tokens valid.
	classStaged
)

// settingName is a flag, with its dashes, or a config key, with dots between its levels.
// In the table, one that ends in * stands for all that start so.
type settingName string

func flagSetting(flag string) settingName { return settingName("--" + flag) }

func (n settingName) flag() (string, bool) { return strings.CutPrefix(string(n), "--") }

func (n settingName) matches(other settingName) bool {
	prefix, open := strings.CutSuffix(string(n), "*")
	return n == other || open && strings.HasPrefix(string(other), prefix)
}

type settingNames []settingName

func splitNames(text string) (list settingNames) {
	for name := range strings.FieldsSeq(text) {
		list = append(list, settingName(name))
	}
	return list
}

func (list settingNames) match(name settingName) bool {
	return slices.ContainsFunc(list, func(listed settingName) bool { return listed.matches(name) })
}

// setting is a row of the table. A name may stand in rows of several classes.
type setting struct {
	class settingClass
	names settingNames
	// why says what would happen otherwise.
	why, remedy string

	// Each of the rest belongs to one class.
	instead  settingName
	refused  refusal
	explain  func(*Cluster) (message, remedy string)
	excludes settingNames
	standard string
	spell    func(string) string
	claim    tokenClaim
}

// tokenClaim describes a list of values that API servers both put into tokens and accept in them.
type tokenClaim struct {
	standard func(*Cluster, Component) []string
	// issued picks those that new tokens carry. A server accepts a token that carries any of its values.
	issued func(values []string) []string
	stages string
}

func owned(names, remedy string) setting {
	return setting{class: classOwned, names: splitNames(names), remedy: remedy}
}

// ignored takes the config key that counts in each flag's place.
func ignored(keys map[string]string) (rows []setting) {
	for _, flag := range slices.Sorted(maps.Keys(keys)) {
		rows = append(rows, setting{class: classIgnored, names: splitNames(flag), instead: settingName(keys[flag])})
	}
	return rows
}

func restricted(names string, refused refusal, why string) setting {
	return setting{class: classRestricted, names: splitNames(names), refused: refused, why: why, remedy: "remove it"}
}

// objection is what to say of a value that the row refuses.
func (s setting) objection(c *Cluster) (message, remedy string) {
	if s.explain != nil {
		return s.explain(c)
	}
	return s.refused.words + " is refused, since " + s.why, s.remedy
}

func additive(names string) setting { return setting{class: classAdditive, names: splitNames(names)} }

func exclusive(name, excludes string) setting {
	return setting{class: classExclusive, names: splitNames(name), excludes: splitNames(excludes)}
}

// fixed takes one setting: its flag, which wins, before its key. The standard is what holds when neither is given.
func fixed(names, standard, why string) setting {
	return setting{class: classFixed, names: splitNames(names), standard: standard, why: why, spell: spellBool}
}

func staged(name, why string, claim tokenClaim) setting {
	return setting{class: classStaged, names: splitNames(name), why: why, claim: claim}
}

func (s setting) remedied(remedy string) setting {
	s.remedy = remedy
	return s
}

// spelledBy gives values that mean the same one spelling.
func (s setting) spelledBy(spell func(string) string) setting {
	s.spell = spell
	return s
}

// spellBool knows all the ways in which a flag can be true or false.
func spellBool(value string) string {
	if truth, err := strconv.ParseBool(value); err == nil {
		return strconv.FormatBool(truth)
	}
	return value
}

// refusal picks the values of a setting that are refused.
type refusal struct {
	// words is for errors and the manual.
	words string
	holds func(c *Cluster, values []string) bool
}

func anyValue(words string, refused func(string) bool) refusal {
	return refusal{words, func(_ *Cluster, values []string) bool { return slices.ContainsFunc(values, refused) }}
}

func anyOf(refused string) refusal {
	return anyValue(strconv.Quote(refused), func(value string) bool { return spellBool(value) == refused })
}

// turningOff reads a list of NAME=BOOLEAN.
func turningOff(needed ...string) refusal {
	return anyValue("turning off "+oneOf(needed), func(item string) bool {
		name, value, _ := strings.Cut(item, "=")
		return slices.Contains(needed, name) && spellBool(value) == "false"
	})
}

func allBut(allowed ...string) refusal {
	return anyValue("anything but "+oneOf(allowed), func(value string) bool { return !slices.Contains(allowed, value) })
}

func above(most int) refusal {
	return anyValue("a number above "+strconv.Itoa(most), func(value string) bool {
		number, err := strconv.ParseInt(value, 0, 64)
		return err == nil && number > int64(most)
	})
}

func without(needed string) refusal {
	lacks := func(_ *Cluster, values []string) bool { return !slices.Contains(values, needed) }
	return refusal{"a list without " + strconv.Quote(needed), lacks}
}

func (r refusal) when(words string, applies func(*Cluster) bool) refusal {
	holds := func(c *Cluster, values []string) bool { return r.holds(c, values) && applies(c) }
	return refusal{r.words + " " + words, holds}
}

func findSetting(component ComponentName, class settingClass, name settingName) (setting, bool) {
	for _, row := range settings()[component] {
		if row.class == class && row.names.match(name) {
			return row, true
		}
	}
	return setting{}, false
}

func settingsOf(component ComponentName, class settingClass) (rows []setting) {
	for _, row := range settings()[component] {
		if row.class == class {
			rows = append(rows, row)
		}
	}
	return rows
}

// ServiceAccountIssuer is the issuer of tokens, unless the API server's flags name others.
func (c *Cluster) ServiceAccountIssuer() string {
	return "https://kubernetes.default.svc." + c.Network.DNSDomain
}
