#pragma once

#include "core/units.hpp"
#include "engine/kubernetes/objects/field.hpp"

namespace bursar::kube {

// What kube-scheduler sets aside for a pod, or would for a pod made from a template, with this spec.
Resources pod_demand(Field spec);

// A node's `allocatable`.
Resources supply_in(Field quantities);

// These stop at the largest int: a pod may ask for an exabyte.
Resources sum_of(const Resources& left, const Resources& right);
Resources times(const Resources& each, int count);

}  // namespace bursar::kube
