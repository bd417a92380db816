package spec

import (
	"slices"
	"strings"
)

// SettingHazard is the way in which a change of a setting can harm a running cluster.
type SettingHazard int

// The hazards.
const (
	// FixedChanges: the setting is fixed once a host, or for the control plane the cluster, has been created.
	FixedChanges SettingHazard = iota
	// FixedConverges: control-plane hosts disagreed on a fixed setting, and one of their values is kept.
	FixedConverges
	// StageSkipped: some API server would reject the tokens that another, or it itself, has just issued.
	StageSkipped
	// ValueDropped: new tokens are fine, and older ones may no longer be accepted.
	ValueDropped
	// IssuedChanges: new tokens carry another value, which is safe once every API server accepts it.
	IssuedChanges
)

// SettingChange is a change to a flag or config key that needs care on a running cluster.
type SettingChange struct {
	Component ComponentName
	// Name is the flag with its dashes, or the key. From and To are empty where it has no value.
	Name, From, To string
	Hazard         SettingHazard
	Hosts          []string
	// Why says what would happen, and Stages how a staged change is made.
	Why, Stages string
}

// hostValue is what a setting comes to on one host.
type hostValue struct {
	host   string
	values []string
}

func (v hostValue) text() string { return strings.Join(v.values, ",") }

// givenName is the one of the row's names that decides its value.
func (s setting) givenName(custom Component) settingName {
	for _, name := range s.names {
		if custom.values(name) != nil {
			return name
		}
	}
	return ""
}

// valueOn is the value of a fixed or staged setting, given or not.
func (s setting) valueOn(c *Cluster, host string, custom Component) hostValue {
	var values []string
	if name := s.givenName(custom); name != "" {
		values = custom.values(name)
	}
	switch {
	case s.class == classStaged && values == nil:
		values = s.claim.standard(c, custom)
	case s.class == classFixed && values == nil:
		values = []string{s.standard}
	case s.class == classFixed:
		values = []string{s.spell(strings.Join(values, ","))}
	}
	return hostValue{host, values}
}

// serves reports whether a component with the first value can work with what one with the second has made.
func (s setting) serves(reader, writer hostValue) bool {
	if s.class == classFixed {
		return reader.text() == writer.text()
	}
	accepted := func(value string) bool { return slices.Contains(reader.values, value) }
	return slices.ContainsFunc(s.claim.issued(writer.values), accepted)
}

func (s setting) valuesIn(c *Cluster, component ComponentName) (all []hostValue) {
	shared := s.valueOn(c, "", c.Components[component]).values
	for _, host := range c.Hosts {
		if !c.runs(host.Roles, component) {
			continue
		}
		value := hostValue{host.Name, shared}
		if _, overrides := host.Components[component]; overrides {
			value = s.valueOn(c, host.Name, c.Component(host, component))
		}
		all = append(all, value)
	}
	return all
}

// SettingChanges lists the changes from an earlier cluster file that need care. Hosts of which afresh
// is true start with nothing on them, so that their Node's settings are free.
func (c *Cluster) SettingChanges(earlier *Cluster, afresh func(host string) bool) (changes []SettingChange) {
	for _, component := range componentNames() {
		var tokensChange bool
		for _, row := range slices.Concat(settingsOf(component, classFixed), settingsOf(component, classStaged)) {
			before, after := row.valuesIn(earlier, component), row.valuesIn(c, component)
			var found []SettingChange
			switch {
			case !isControlPlane(component):
				found = row.changesOfHosts(before, after, afresh)
			case row.class == classFixed:
				found = row.changesOfCluster(before, after)
			case !tokensChange || row.givenIn(earlier, component) || row.givenIn(c, component):
				// Audiences that only follow the issuer would repeat what was said of it.
				found = row.changesOfTokens(before, after)
				tokensChange = len(found) > 0
			}
			for _, change := range found {
				change.Component = component
				change.Name = strings.Join(names(row.names...), " or ")
				change.Why = row.why
				change.Stages = row.claim.stages
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// isControlPlane reports whether all hosts that run the component share its data and credentials.
func isControlPlane(component ComponentName) bool {
	return component == ComponentAPIServer || component == ComponentControllerManager || component == ComponentScheduler
}

func (s setting) givenIn(c *Cluster, component ComponentName) bool {
	gives := func(host Host) bool { return s.givenName(host.Components[component]) != "" }
	return s.givenName(c.Components[component]) != "" || slices.ContainsFunc(c.Hosts, gives)
}

// note adds a host to the change of the same kind, or else adds the change.
func note(changes []SettingChange, hazard SettingHazard, from, to hostValue) []SettingChange {
	for i, change := range changes {
		if change.Hazard == hazard && change.From == from.text() && change.To == to.text() {
			changes[i].Hosts = append(changes[i].Hosts, to.host)
			return changes
		}
	}
	return append(changes, SettingChange{From: from.text(), To: to.text(), Hazard: hazard, Hosts: []string{to.host}})
}

func (s setting) changesOfHosts(before, after []hostValue, afresh func(string) bool) (changes []SettingChange) {
	was := make(map[string]hostValue, len(before))
	for _, value := range before {
		was[value.host] = value
	}
	for _, to := range after {
		if from, known := was[to.host]; known && !s.serves(to, from) && !afresh(to.host) {
			changes = note(changes, FixedChanges, from, to)
		}
	}
	return changes
}

// changesOfCluster holds new hosts to the value too, since they work on the same data.
func (s setting) changesOfCluster(before, after []hostValue) (changes []SettingChange) {
	for _, to := range after {
		same := func(from hostValue) bool { return s.serves(to, from) }
		other := slices.IndexFunc(before, func(from hostValue) bool { return !same(from) })
		switch {
		case other < 0, slices.ContainsFunc(before, to.equal):
		case slices.ContainsFunc(before, same):
			changes = note(changes, FixedConverges, before[other], to)
		default:
			changes = note(changes, FixedChanges, before[other], to)
		}
	}
	return changes
}

func (v hostValue) equal(other hostValue) bool {
	return v.host == other.host && v.text() == other.text()
}

// changesOfTokens compares each server with every earlier one, since a rollout has both kinds running at once.
func (s setting) changesOfTokens(before, after []hostValue) (changes []SettingChange) {
	for _, to := range after {
		if slices.ContainsFunc(before, to.equal) {
			continue
		}
		for _, hazard := range []SettingHazard{StageSkipped, ValueDropped, IssuedChanges} {
			i := slices.IndexFunc(before, func(from hostValue) bool { return s.risks(hazard, from, to) })
			if i < 0 {
				continue
			}
			// Servers that disagreed already can only be fixed by settling on one of their values.
			if slices.ContainsFunc(before, func(from hostValue) bool { return from.text() == to.text() }) {
				hazard = max(hazard, ValueDropped)
			}
			changes = note(changes, hazard, before[i], to)
			break
		}
	}
	return changes
}

func (s setting) risks(hazard SettingHazard, from, to hostValue) bool {
	lacks := func(values, wanted []string) bool {
		return slices.ContainsFunc(wanted, func(value string) bool { return !slices.Contains(values, value) })
	}
	// A server never runs beside its own earlier self.
	beside := from.host != to.host
	switch hazard {
	case StageSkipped:
		return !s.serves(to, from) || beside && !s.serves(from, to)
	case ValueDropped:
		return lacks(to.values, from.values)
	default:
		return beside && lacks(s.claim.issued(to.values), s.claim.issued(from.values))
	}
}
