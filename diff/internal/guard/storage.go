package guard

import (
	"fmt"
	"maps"
	"slices"

	"keelson.dev/keelson/spec"
)

func osdPurge(c Change) []Objection {
	var subjects, names []string
	for _, host := range slices.Sorted(maps.Keys(c.Purged)) {
		for _, osd := range c.Purged[host] {
			subjects = append(subjects, fmt.Sprintf("%s:%s/%s", host, osd.Namespace, osd))
			names = append(names, fmt.Sprintf("%s of %s", osd, host))
		}
	}
	if len(subjects) == 0 || c.Target.Storage.Ceph.Purge == spec.PurgeAuto {
		return nil
	}
	return askApproval("osd-purge", subjects,
		"Ceph is to forget %s for good. That cannot be undone, though it is done only once Ceph says that no data "+
			"would be lost. Approve, or set storage.ceph.purge: auto.", List(names))
}

func localVolumes(c Change) []Objection {
	var subjects, names []string
	for _, h := range c.Hosts {
		if leaves := h.Record.Node && !spec.IsNode(h.Wanted); leaves || h.reimaged() {
			for _, volume := range h.Volumes {
				subjects, names = append(subjects, h.Entry.Name+":"+volume), append(names, volume+" on "+h.Entry.Name)
			}
		}
	}
	if len(subjects) == 0 {
		return nil
	}
	return askApproval("local-volumes", subjects,
		"The commit removes or reimages hosts that hold PersistentVolumes in use: %s. Their data does not follow the "+
			"pods. Move it, or approve.", List(names))
}
