// Package scale measures what Keelson itself spends on large clusters. It needs neither root nor the lab.
package scale
