// Package metrics gives Prometheus the figures that the console charts. It
// stands apart from the console so that only its users link Prometheus's client.
//
//	collector := metrics.NewCollector(db)
//	defer collector.Close()
//	prometheus.MustRegister(collector)
package metrics

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dynabolt/dynabolt"
)

const (
	// heatWindow is how long heat adds up before a scrape starts it afresh.
	heatWindow = time.Minute
	// hotKeys are told apart by rank. Their values are the users' data, and as
	// labels would make series without end.
	hotKeys = 3
)

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func newFamily(name, help string, labels ...string) family {
	f := family{prometheus.NewDesc("dynabolt_"+name, help, labels, nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		f.kind = prometheus.CounterValue
	}
	descriptions = append(descriptions, f.desc)
	return f
}

var (
	descriptions []*prometheus.Desc

	items     = newFamily("items", "Items in a table or index.", "table", "index")
	size      = newFamily("item_bytes", "Size of the items in a table or index.", "table", "index")
	capacity  = newFamily("capacity_units_total", "Capacity units used.", "table", "index", "kind")
	throttles = newFamily("throttles_total", "Requests throttled.", "table", "index", "kind")

	partitionUnits     = newFamily("partition_units_per_second", "Recent capacity used on a partition.", "table", "index", "partition", "kind")
	partitionPeak      = newFamily("partition_peak_units", "Capacity used in a partition's busiest recent second.", "table", "index", "partition", "kind")
	partitionThrottles = newFamily("partition_throttles_per_second", "Recent throttles on a partition.", "table", "index", "partition", "kind")
	keyUnits           = newFamily("hot_key_units_per_second", "Recent capacity used on one of the hottest partition keys.", "table", "index", "rank", "kind")

	triggerBehind   = newFamily("trigger_behind_changes", "Changes that a trigger has yet to handle.", "table", "trigger")
	triggerFailures = newFamily("trigger_failures", "Attempts in a row that have failed.", "table", "trigger")
	triggerRunning  = newFamily("trigger_running", "Whether a trigger is running.", "table", "trigger")

	replicaLag       = newFamily("replica_lag_seconds", "Age of the oldest change that a replica has yet to confirm.", "table", "region")
	replicaConflicts = newFamily("replica_conflicts_total", "Writes made here that lost to one which came from a replica.", "table", "region")
	replicaFailing   = newFamily("replica_failing", "Whether the last call to a replica's region failed.", "table", "region")

	fileBytes   = newFamily("file_bytes", "Length of the main file.")
	logBytes    = newFamily("log_bytes", "Length of the log's files.")
	logUsed     = newFamily("log_used_bytes", "Log that awaits a checkpoint.")
	bufferUsed  = newFamily("buffer_used_bytes", "Writes in memory that await a checkpoint.")
	bufferSize  = newFamily("buffer_size_bytes", "Bound on the log and on the buffer. Writers are slowed as it nears.")
	checkpoints = newFamily("checkpoints_total", "Checkpoints made.")
	merges      = newFamily("merges_total", "Merges of sorted runs made.")
	runs        = newFamily("runs", "Sorted runs in the file.")
	diskFailed  = newFamily("disk_failed", "Whether the disk has failed, so that writes are refused.")

	standby         = newFamily("standby", "Whether the database follows its archive, rather than ships to it.")
	archiveLag      = newFamily("archive_lag_seconds", "How far the archive is behind a primary, or a standby behind the archive.")
	archivePending  = newFamily("archive_pending_bytes", "Writes that wait to be shipped.")
	archiveFailing  = newFamily("archive_failing", "Whether the last try to ship or to follow failed.")
	archiveFenced   = newFamily("archive_fenced", "Whether another database has taken the archive over, so that writes are refused.")
	archiveSent     = newFamily("archive_sent_bytes_total", "Bytes sent to the archive.")
	archiveRequests = newFamily("archive_requests_total", "Requests made of the archive.")
	archiveBases    = newFamily("archive_base_copies_total", "Base copies made or loaded.")
	archiveGaps     = newFamily("archive_gaps_total", "Gaps left in the archive, or crossed by a standby.")

	cacheHits      = newFamily("cache_hits_total", "Items and pages read with no request of their own.")
	cacheMisses    = newFamily("cache_misses_total", "Items and pages that the cache had to ask for.")
	cacheEvictions = newFamily("cache_evictions_total", "Entries dropped from the cache for want of room.")
	cacheBytes     = newFamily("cache_bytes", "Memory that the cache's entries take.")
	cacheMaxBytes  = newFamily("cache_max_bytes", "Bound on the memory of the cache's entries.")
	cacheFailing   = newFamily("cache_stream_failing", "Whether the cache's last try to read a table's stream failed.", "table")
)

// Collector is a database's [prometheus.Collector]. Get one from [NewCollector].
type Collector struct {
	db *dynabolt.DB

	mu     sync.Mutex // guards the rest
	watch  *dynabolt.HeatWatch
	begun  time.Time // the window that watch is counting
	closed bool
}

// NewCollector returns the collector of db. From its first scrape until Close it
// has the database count heat: see [dynabolt.DB.WatchHeat].
func NewCollector(db *dynabolt.DB) *Collector { return &Collector{db: db} }

// Close stops the counting of heat. It leaves the database open.
func (c *Collector) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watch.Stop()
	c.watch, c.closed = nil, true
}

// Describe implements [prometheus.Collector].
func (*Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range descriptions {
		out <- desc
	}
}

// Collect implements [prometheus.Collector]. The scrape fails if
// [dynabolt.DB.Stats] does, as on a closed database, or a remote one with no cache.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	stats, err := c.db.Stats(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(items.desc, err)
		return
	}
	s := sink(out)
	if stats.Cache != nil { // which is all that is known of an endpoint
		s.cache(*stats.Cache)
		return
	}
	for table, t := range stats.Tables {
		s.usage(table, "", t.Usage)
		for index, usage := range t.Indexes {
			s.usage(table, index, usage)
		}
		for _, r := range t.Replicas {
			s.add(replicaLag, r.Lag.Seconds(), table, r.Region)
			s.add(replicaConflicts, float64(r.Conflicts), table, r.Region)
			s.add(replicaFailing, flag(r.Err != nil), table, r.Region)
		}
	}
	for _, t := range stats.Triggers {
		s.add(triggerBehind, float64(t.Behind), t.Table, t.Name)
		s.add(triggerFailures, float64(t.Failures), t.Table, t.Name)
		s.add(triggerRunning, flag(t.Running), t.Table, t.Name)
	}
	s.add(fileBytes, float64(stats.FileBytes))
	s.add(logBytes, float64(stats.LogBytes))
	s.add(logUsed, float64(stats.LogUsed))
	s.add(bufferUsed, float64(stats.BufferUsed))
	s.add(bufferSize, float64(stats.BufferSize))
	s.add(checkpoints, float64(stats.Checkpoints))
	s.add(merges, float64(stats.Merges))
	s.add(runs, float64(stats.Runs))
	s.add(diskFailed, flag(stats.Failure != nil && !errors.Is(stats.Failure, dynabolt.ErrFenced)))
	if stats.Archive != nil {
		s.archive(*stats.Archive)
	}
	report, window := c.heat()
	for _, h := range report.Tables {
		if h.Traffic != (dynabolt.Traffic{}) {
			s.heat(h, max(1, window.Seconds()))
		}
	}
}

func (c *Collector) heat() (report dynabolt.HeatReport, window time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.watch == nil && !c.closed {
		c.watch, _ = c.db.WatchHeat() // it fails only if db has just closed, and a nil watch is empty
		c.begun = now
	}
	if window = now.Sub(c.begun); window < heatWindow {
		return c.watch.Report(), window
	}
	c.begun = now
	return c.watch.Reset(), window
}

type sink chan<- prometheus.Metric

func (s sink) add(f family, value float64, labels ...string) {
	m, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...)
	if err != nil {
		m = prometheus.NewInvalidMetric(f.desc, err)
	}
	s <- m
}

func (s sink) sides(f family, read, write float64, labels ...string) {
	s.add(f, read, append(labels, "read")...)
	s.add(f, write, append(labels, "write")...)
}

func (s sink) usage(table, index string, u dynabolt.Usage) {
	s.add(items, float64(u.Items), table, index)
	s.add(size, float64(u.Bytes), table, index)
	s.sides(capacity, u.Capacity.Read, u.Capacity.Write, table, index)
	s.sides(throttles, float64(u.Throttled.Read), float64(u.Throttled.Write), table, index)
}

func (s sink) archive(a dynabolt.ArchiveStats) {
	s.add(standby, flag(a.Standby))
	s.add(archiveLag, a.Lag.Seconds())
	s.add(archivePending, float64(a.PendingBytes))
	s.add(archiveFailing, flag(a.Err != nil))
	s.add(archiveFenced, flag(errors.Is(a.Err, dynabolt.ErrFenced)))
	s.add(archiveSent, float64(a.SentBytes))
	s.add(archiveRequests, float64(a.Requests))
	s.add(archiveBases, float64(a.Bases))
	s.add(archiveGaps, float64(a.Gaps))
}

func (s sink) cache(c dynabolt.CacheStats) {
	s.add(cacheHits, float64(c.Hits))
	s.add(cacheMisses, float64(c.Misses))
	s.add(cacheEvictions, float64(c.Evictions))
	s.add(cacheBytes, float64(c.Bytes))
	s.add(cacheMaxBytes, float64(c.MaxBytes))
	for table, err := range c.Streams {
		s.add(cacheFailing, flag(err != nil), table)
	}
}

func (s sink) heat(h dynabolt.Heat, seconds float64) {
	for i, p := range h.Partitions {
		n := strconv.Itoa(i)
		s.sides(partitionUnits, p.Capacity.Read/seconds, p.Capacity.Write/seconds, h.Table, h.Index, n)
		s.sides(partitionPeak, p.Peak.Read, p.Peak.Write, h.Table, h.Index, n)
		s.sides(partitionThrottles, float64(p.Throttled.Read)/seconds, float64(p.Throttled.Write)/seconds, h.Table, h.Index, n)
	}
	for i, k := range h.Keys[:min(hotKeys, len(h.Keys))] {
		s.sides(keyUnits, k.Capacity.Read/seconds, k.Capacity.Write/seconds, h.Table, h.Index, strconv.Itoa(i+1))
	}
}

func flag(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
