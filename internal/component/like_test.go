package component_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"sync"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// worker is the world's host under another name and at other addresses.
func (w *world) worker(i int) component.Machine {
	machine := w.machine
	machine.Roles, machine.PodCIDR = []spec.Role{spec.RoleWorker}, podRange(i)
	machine.Entry.Name, machine.Entry.Address = fmt.Sprint("w-", i), fmt.Sprintf("w-%d.example.com", i)
	machine.Entry.InternalAddress = netip.AddrFrom4([4]byte{198, 51, 100, byte(100 + i)})
	machine.Entry.Labels = map[string]string{"rack": fmt.Sprint(i)}
	machine.System.SmallMTUs = map[netip.Addr]int{machine.Entry.InternalAddress: 1400 + i}
	return machine
}

func TestLikeHostsShareWhatNamesNoHost(t *testing.T) {
	w := newWorld("")
	for _, name := range []component.Name{component.System, component.Containerd, component.Proxy} {
		first, second := expect.Must(w.Render(name, w.worker(1))), expect.Must(w.Render(name, w.worker(2)))
		if &first.Files[0].Content[0] != &second.Files[0].Content[0] {
			t.Errorf("%s was rendered for each host", name)
		}
	}
}

func TestAHostGetsTheSameWhicheverOthersWereRendered(t *testing.T) {
	const settings = "components: {kubelet: {extraArgs: {v: 1}, files: [{path: /etc/a, content: a}]}}"
	edits := []func(*component.Machine, int){
		func(*component.Machine, int) {},
		func(m *component.Machine, _ int) { m.Roles = []spec.Role{spec.RoleEtcd} },
		func(m *component.Machine, _ int) { m.System.Restricted = true },
		func(m *component.Machine, _ int) { m.System.ContainerdConfig = "version = 3\n" },
		func(m *component.Machine, _ int) { m.System.ContainerdConfig = "no TOML" },
		func(m *component.Machine, i int) { m.AgentVersion.Patch = i },
		func(m *component.Machine, i int) { m.Entry.Sysctls = spec.Sysctls{"vm.swappiness": fmt.Sprint(i)} },
		func(m *component.Machine, i int) {
			m.Entry.Taints = []spec.Taint{{Key: fmt.Sprint("key-", i), Effect: spec.NoSchedule}}
		},
		func(m *component.Machine, i int) {
			m.Entry.Components = spec.Components{
				spec.ComponentKubelet:   {ExtraArgs: map[string]spec.ArgValues{"max-pods": {fmt.Sprint(i)}}},
				spec.ComponentKubeProxy: {ExtraEnv: map[string]spec.Value{"GOGC": {Text: fmt.Sprint(i)}}},
			}
		},
	}
	shared := newWorld(settings)
	var hosts sync.WaitGroup
	// That makes more groups than a layout keeps. The executor renders for many hosts at once.
	for i := range 6 * len(edits) {
		hosts.Go(func() {
			machine, alone := shared.worker(i), newWorld(settings)
			edits[i%len(edits)](&machine, i)
			for _, name := range component.Names(shared.Spec, machine.Roles) {
				want, wantErr := alone.Render(name, machine)
				got, err := shared.Render(name, machine)
				if !reflect.DeepEqual(want, got) || fmt.Sprint(wantErr) != fmt.Sprint(err) {
					t.Errorf("%s of %s differs (%v, %v)", name, machine.Entry.Name, wantErr, err)
				}
			}
		})
	}
	hosts.Wait()
}
