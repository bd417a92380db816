package state

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"keelson.dev/keelson/spec"
)

// Installer is the program that built a cluster which Keelson adopts.
type Installer string

// The installers.
const (
	Kubeadm   Installer = "kubeadm"
	Kubespray Installer = "kubespray"
	RKE       Installer = "rke"
)

// Adoption is the takeover of another installer's cluster, from `keelson adopt` until it is finished or undone.
type Adoption struct {
	Installer Installer `json:"installer"`
	Since     time.Time `json:"since"`
	Course    Course    `json:"course"`
	// Members is how many etcd had at the start. Until the end, it may only be brought back to as many.
	Members int `json:"members"`
	// UnverifiedKubelets is set where the old API servers took any certificate from a kubelet.
	UnverifiedKubelets bool `json:"unverifiedKubelets,omitempty"`
	// UndoEnded says what has made an undo impossible, as in "a snapshot was restored".
	UndoEnded string `json:"undoEnded,omitempty"`
}

// Course is where an adoption is headed.
type Course string

// The courses.
const (
	Adopting  Course = "adopting"
	Undoing   Course = "undoing"
	Finishing Course = "finishing"
)

// Takeover is a host's part in an adoption. It is zero for a host that Keelson has installed itself.
type Takeover struct {
	Stage HostStage `json:"stage"`
	// Asked is set when the host is to be adopted.
	Asked bool `json:"asked,omitempty"`
	// WentBack is set when its last swap failed.
	WentBack bool `json:"wentBack,omitempty"`
	// NoNode is set where the old installer ran no kubelet.
	NoNode bool `json:"noNode,omitempty"`
	// Added are the keys that the swap has given its Node, and that go when the host is given back.
	Added NodeKeys `json:"added,omitzero"`
}

// NodeKeys names labels, annotations and taints. A taint is KEY:EFFECT.
type NodeKeys struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Taints      []string `json:"taints,omitempty"`
}

// HostStage is how far the adoption of a host has come.
type HostStage string

// The stages.
const (
	// Inherited hosts run the old installer's components.
	Inherited HostStage = "inherited"
	Swapping  HostStage = "swapping"
	// Swapped hosts run Keelson's components, and go back unless pods work there.
	Swapped HostStage = "swapped"
	// TakenOver hosts keep the old installer's files until the adoption is finished.
	TakenOver HostStage = "adopted"
	Returning HostStage = "returning"
)

// Inherited reports whether the machine is not, or not wholly, Keelson's: no ordinary work may touch it.
func (h Host) Inherited() bool {
	stage := h.Takeover.Stage
	return stage == Inherited || stage == Swapping || stage == Returning
}

// Member is an etcd member that another installer has added. It is known by its ID, and keeps its name.
type Member struct {
	ID   uint64 `json:"id,string"`
	Name string `json:"name"`
}

// Is reports whether there is an adoption with this course.
func (a *Adoption) Is(course Course) bool { return a != nil && a.Course == course }

// WithAdoption returns the cluster with its adoption edited, if it has one.
func (c Cluster) WithAdoption(edit func(*Adoption)) Cluster {
	if c.Adoption != nil {
		edited := *c.Adoption
		edit(&edited)
		c.Adoption = &edited
	}
	return c
}

// WithUndoEnded returns the cluster once something has happened that the old installer does not know of.
// An undo that is under way stops where it is.
func (c Cluster) WithUndoEnded(cause string) Cluster {
	return c.WithAdoption(func(a *Adoption) {
		a.UndoEnded = cmp.Or(a.UndoEnded, cause)
		if a.Course == Undoing {
			a.Course = Adopting
		}
	})
}

// CanUndo reports whether there is an adoption that can still be undone.
func (s *State) CanUndo() bool {
	adoption := s.Cluster.Adoption
	return adoption != nil && adoption.UndoEnded == "" && adoption.Course != Finishing
}

// HostsAt names the hosts at these stages, in order.
func (s *State) HostsAt(stages ...HostStage) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Hosts)), func(name string) bool {
		return !s.Hosts[name].Claimed || !slices.Contains(stages, s.Hosts[name].Takeover.Stage)
	})
}

func (a *Adoption) check() error {
	switch {
	case a == nil:
	case !slices.Contains([]Installer{Kubeadm, Kubespray, RKE}, a.Installer):
		return fmt.Errorf("the adoption's installer %q is unknown", a.Installer)
	case !slices.Contains([]Course{Adopting, Undoing, Finishing}, a.Course):
		return fmt.Errorf("the adoption's course %q is unknown", a.Course)
	}
	return nil
}

func (t Takeover) check(name string) error {
	if !slices.Contains([]HostStage{"", Inherited, Swapping, Swapped, TakenOver, Returning}, t.Stage) {
		return fmt.Errorf("host %q has the unknown stage %q", name, t.Stage)
	}
	return nil
}

func (s *State) checkAdoption() error {
	if s.Cluster.Adoption != nil && s.Cluster.Phase != Running {
		return errors.New("it has an adoption, but the cluster is not running")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Hosts)) {
		host := s.Hosts[name]
		if stage := host.Takeover.Stage; stage != "" && s.Cluster.Adoption == nil {
			return fmt.Errorf("the host %q is %s, but there is no adoption", name, stage)
		}
		if host.Member.ID != 0 && (host.Member.Name == "" || host.Roles[spec.RoleEtcd] == "") {
			return fmt.Errorf("the etcd member of the host %q has no name or no role", name)
		}
	}
	return nil
}
