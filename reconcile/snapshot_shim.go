package reconcile

import "keelson.dev/keelson/internal/snapshot"

const scheduledPrefix = snapshot.Scheduled
