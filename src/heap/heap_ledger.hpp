#pragma once

#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "heap/byte_sampler.hpp"
#include "heap/size_history.hpp"
#include "profile/profile.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

// What some sampled allocations stand for.
struct HeapEstimate {
  static HeapEstimate of(uint64_t size, double chance, double dither);
  void add(const HeapEstimate& other);
  void remove(const HeapEstimate& other);

  Value bytes{};
  Value blocks{};
};

// Where blocks come from: one thread with one stack.
struct AllocationSite {
  ProfiledThread thread;
  std::vector<Frame> frames;  // Leaf first.
  bool is_cut = false;
  bool is_mapping = false;  // They are direct mappings, which are no part of the heap's size.

  bool operator==(const AllocationSite&) const = default;
};

// What is in use by site, over all recorded processes: now, and when the heap was at its largest.
//
// A sample at a widened interval stands for a great many blocks. In a loop that frees each one at
// once they are never in use together, yet our own stops keep the sampled one alive for a while. So
// it counts for no more than at the first interval, until it has lasted or its site has piled up.
class HeapLedger {
  struct Account;

 public:
  // One sampled block. If it is just dropped, it stays in use for good.
  class Block {
   public:
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();

    const SampleOdds& odds() const { return odds_; }

   private:
    friend class HeapLedger;
    Block(HeapLedger& ledger, Account& account, uint64_t size, SampleOdds odds)
        : ledger_(ledger), account_(account), size_(size), odds_(odds) {}
    HeapEstimate counted() const;

    HeapLedger& ledger_;
    Account& account_;
    uint64_t size_;
    SampleOdds odds_;
    bool counts_in_full_ = true;
    std::optional<std::list<std::pair<Instant, Block*>>::iterator> waiting_place_;
  };
  using BlockPointer = std::unique_ptr<Block>;

  struct Row {
    const AllocationSite& site;
    HeapEstimate in_use;
    Value at_peak;
  };

  // `address_space_size` bounds what one sample can truly stand for; it matters only if widened.
  BlockPointer add(AllocationSite site, uint64_t size, SampleOdds odds, Instant time,
                   uint64_t address_space_size);
  BlockPointer add_part_of(const Block& whole, uint64_t size, Instant time);
  void free(BlockPointer block, Instant time);
  // Its process has ended. It is reported as in use, but is no part of later peaks.
  void leave(BlockPointer block, Instant time);

  void let_time_pass(Instant time);
  void clear(Instant time);  // Only what live processes hold is kept.

  std::vector<Row> rows() const;
  const SizeHistory& history() const { return history_; }

 private:
  struct Account {
    bool is_mapping = false;
    HeapEstimate live;
    HeapEstimate left;
    Value at_peak{};  // Good while `peak_number` is the latest; else `live` has not changed since.
    uint64_t peak_number = 0;
    std::vector<Block*> discounted;
  };
  struct SiteHash {
    size_t operator()(const AllocationSite& site) const;
  };

  Value at_peak(const Account& account) const;
  void change(Account& account, const HeapEstimate& removed, const HeapEstimate& added);
  void note_size(Instant time);
  void count_in_full(Block& block);
  void stop_discounting(Block& block);
  void drop_empty_accounts();

  std::unordered_map<AllocationSite, Account, SiteHash> accounts_;
  size_t accounts_worth_a_sweep_ = 0;
  std::list<std::pair<Instant, Block*>> waiting_;  // To count in full if they last; oldest first.
  int64_t size_ = 0;
  int64_t peak_size_ = 0;
  uint64_t peak_number_ = 0;
  SizeHistory history_;
};

}  // namespace sprof
