package loader

import (
	"strings"
	"testing"
)

func TestCalicoMustNameItsPool(t *testing.T) {
	const pool = "\n---\n{apiVersion: crd.projectcalico.org/v1, kind: IPPool, metadata: {name: pods}}"
	for name, c := range map[string]struct {
		env, more string
		refused   bool
	}{
		"as published":  {"{name: IP, value: autodetect}", "", true},
		"left empty":    {"{name: CALICO_IPV4POOL_CIDR, value: ''}", "", true},
		"named":         {"{name: CALICO_IPV4POOL_CIDR, value: 10.244.0.0/16}", "", false},
		"an IPPool":     {"", pool, false},
		"none wanted":   {"{name: NO_DEFAULT_POOLS, value: 'true'}", "", false},
		"only policies": {"{name: CALICO_NETWORKING_BACKEND, value: none}", "", false},
	} {
		_, err := loadProd(tree(edits{"prod/app.yaml": `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: net},
  spec: {template: {spec: {containers: [{name: calico-node, env: [` + c.env + "]}]}}}}" + c.more}))
		const line = "{name: CALICO_IPV4POOL_CIDR, value: 10.244.0.0/16}"
		if (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), line) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
