#pragma once

// Where a cluster from `bursar cluster init` keeps things. The folders are those of Debian's packages.

#include <array>
#include <cstdint>
#include <string_view>

namespace bursar::setup {

inline constexpr std::string_view kSlurmFolder = "/etc/slurm";
inline constexpr std::string_view kSlurmConf = "/etc/slurm/slurm.conf";
inline constexpr std::string_view kNodesConf = "/etc/slurm/nodes.conf";
inline constexpr std::string_view kGresConf = "/etc/slurm/gres.conf";
inline constexpr std::string_view kCgroupConf = "/etc/slurm/cgroup.conf";
// On the other machines, slurmd keeps what it fetches in the second, and makes the first a link to it.
inline constexpr std::string_view kFetchedSlurmFolder = "/run/slurm/conf";
inline constexpr std::string_view kFetchedSlurmCache = "/var/lib/slurm/slurmd/conf-cache";
inline constexpr std::string_view kSlurmdDropIn = "/etc/systemd/system/slurmd.service.d/bursar.conf";
inline constexpr std::string_view kLogicalGpus = "/var/lib/slurm/logical-gpus";
inline constexpr std::string_view kMungeKey = "/etc/munge/munge.key";
inline constexpr std::string_view kServerConfig = "/etc/bursar/bursar.yaml";
inline constexpr std::string_view kCertificate = "/etc/bursar/cluster.pem";
inline constexpr std::string_view kCertificateKey = "/etc/bursar/cluster.key";

// The first line of each file that is written whole, by which it is known again.
inline constexpr std::string_view kMark = "# Written by `bursar cluster`.";

inline constexpr std::uint16_t kServerPort = 8470;
inline constexpr std::uint16_t kSlurmctldPort = 6817;
inline constexpr std::uint16_t kSlurmdPort = 6818;
// Above Linux's ephemeral ports. Each srun listens on three or four.
inline constexpr std::uint16_t kFirstSrunPort = 61001;
inline constexpr std::uint16_t kLastSrunPort = 62000;

// Those that every machine must reach on every other. The last stands for srun's range.
inline constexpr std::array kNodePorts{kSlurmdPort, kLastSrunPort};

}  // namespace bursar::setup
