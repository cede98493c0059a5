import java.util.concurrent.Executors
import opscope.Ops

val PARSE = Ops.register("parse")
val TENANT = Ops.registerLabel("tenant", "acme")

fun main() {
    val pool = Ops.wrap(Executors.newSingleThreadExecutor())
    Ops.scope(TENANT).use {
        val length: Int = Ops.call(PARSE) { "text".length }
        Ops.run(PARSE) { pool.submit { JavaCases.workFor(25 * length) }.get() }
    }
    pool.shutdown()
}
