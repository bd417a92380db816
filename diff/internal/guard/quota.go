package guard

import (
	"fmt"

	"keelson.dev/keelson/internal/facts"
)

// TightQuota is a lowered quota that has no room for a member's database. Both are in bytes.
type TightQuota struct {
	Host        string
	Quota, Size int64
}

func etcdQuota(c Change) []Objection {
	if len(c.TightQuotas) == 0 || c.Restoring {
		return nil
	}
	var hosts, details []string
	for _, tight := range c.TightQuotas {
		hosts = append(hosts, tight.Host)
		details = append(details,
			fmt.Sprintf("%s for %s on %s", facts.Bytes(tight.Quota), facts.Bytes(tight.Size), tight.Host))
	}
	return refuse("etcd-quota", hosts,
		"The commit lowers etcd's quota-backend-bytes until its database has no room (%s). "+
			"The whole cluster would stop taking writes. Give a larger quota, in bytes.", List(details))
}
