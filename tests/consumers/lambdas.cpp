// The header as a C++17 program uses it.
#include <memory>
#include <numeric>
#include <string_view>
#include <vector>

#include "check.h"

int main()
{
    CHECK(std::string_view(tpool_version()) == TPOOL_VERSION);

    tpool_config config{};
    config.core_threads = 2;
    config.reject = TPOOL_REJECT_BLOCK;
    config.block_timeout = TPOOL_SEC(60);
    tpool *made = nullptr;
    CHECK_OK(tpool_new(&config, &made));
    std::unique_ptr<tpool, decltype(&tpool_free)> pool(made, tpool_free);

    std::vector<int> numbers(100);
    std::iota(numbers.begin(), numbers.end(), 1);
    for (int &number : numbers) {
        tpool_task task{};
        task.arg = &number;
        task.run = [](void *arg) {
            *static_cast<int *>(arg) *= 2;
            return 0;
        };
        CHECK_OK(tpool_submit(pool.get(), &task, nullptr));
    }
    CHECK_OK(tpool_wait_idle(pool.get(), TPOOL_FOREVER));
    CHECK(std::accumulate(numbers.begin(), numbers.end(), 0) == 100 * 101);
}
