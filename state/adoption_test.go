package state_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func mixed(stages map[string]state.HostStage) *state.State {
	s := state.Empty()
	s.Cluster = state.Cluster{
		ID: "c1", Phase: state.Running, Adoption: &state.Adoption{Installer: state.Kubeadm, Course: state.Adopting},
	}
	for name, stage := range stages {
		s.Hosts[name] = state.Host{Entry: spec.Host{Name: name}, Claimed: true, Takeover: state.Takeover{Stage: stage}}
	}
	return s
}

func TestSteeringAnAdoptionTwiceIsAsOnce(t *testing.T) {
	for name, steer := range map[string]func(*state.State) (state.Change, error){
		"adopt":  func(s *state.State) (state.Change, error) { return s.Adopt([]string{"a"}) },
		"undo":   (*state.State).UndoAdoption,
		"finish": (*state.State).FinishAdoption,
	} {
		s := mixed(map[string]state.HostStage{"a": state.TakenOver, "b": state.TakenOver})
		before, original := s.Clone(), string(expect.Must(json.Marshal(s)))
		s.Apply(expect.Must(steer(s)))
		once := string(expect.Must(json.Marshal(s)))
		s.Apply(expect.Must(steer(s)))
		expect.Same(t, once, string(expect.Must(json.Marshal(s))))
		expect.Same(t, original, string(expect.Must(json.Marshal(before))))
		if once == original {
			t.Errorf("%s changes nothing", name)
		}
		if _, err := steer(state.Empty()); !errors.Is(err, state.ErrNoAdoption) {
			t.Errorf("%s without an adoption: %v", name, err)
		}
	}
}

func TestAnAdoptionForbidsWhatTheOldComponentsCouldNotFollow(t *testing.T) {
	s := mixed(map[string]state.HostStage{"a": state.TakenOver, "b": state.Inherited})
	for want, requests := range map[bool][]state.Request{
		true: {
			{Kind: state.RequestDestroy},
			{Kind: state.RequestRotate, Keys: []state.KeyKind{state.KeyEncryption}},
			{Kind: state.RequestReboot, Hosts: []string{"a", "b"}},
		},
		false: {
			{Kind: state.RequestRotate}, {Kind: state.RequestRestore}, {Kind: state.RequestSnapshot},
			{Kind: state.RequestReboot, Hosts: []string{"a"}},
		},
	} {
		for _, request := range requests {
			if err := s.AdoptionForbids(request); (err != nil) != want {
				t.Errorf("%s: %v", request, err)
			}
			expect.OK(t, state.Empty().AdoptionForbids(request))
		}
	}
}

func TestAnUnknownPartOfAnAdoptionIsDamage(t *testing.T) {
	for want, edit := range map[string]func(*state.State){
		`installer "k3s"`: func(s *state.State) { s.Cluster.Adoption.Installer = "k3s" },
		`course "aside"`:  func(s *state.State) { s.Cluster.Adoption.Course = "aside" },
		`stage "half"`:    func(s *state.State) { s.Hosts = mixed(map[string]state.HostStage{"a": "half"}).Hosts },
	} {
		s := mixed(nil)
		expect.OK(t, s.Check())
		edit(s)
		if err := s.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about the %s, got %v", want, err)
		}
	}
}

// jq and JavaScript would round a number of 64 bits.
func TestAMemberIDIsStoredAsText(t *testing.T) {
	stored := expect.Must(json.Marshal(state.Member{ID: 1<<64 - 1, Name: "etcd1"}))
	expect.Same(t, `{"id":"18446744073709551615","name":"etcd1"}`, string(stored))
}
